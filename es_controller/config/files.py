"""config.toml, and the config files that users write."""

import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from es_controller.config.options import read_options, read_value
from es_controller.config.settings import Settings
from es_controller.config.values import whole
from es_controller.errors import UsageError
from es_controller.support.files import read_text

CONFIG_VERSION = 2
MOST_MEGABYTES = 10


def read_config(path: Path) -> dict[str, Any]:
    text = read_text(path, "config file", MOST_MEGABYTES)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f'{path} is not valid TOML: {error}. Lines look like: optimizer = "cma"') from None
    version_key = next((key for key in table if key.lower() == "format_version"), "")
    version = read_value(f"{path}: format_version", whole(1), table.pop(version_key, CONFIG_VERSION))
    if version > CONFIG_VERSION:
        raise UsageError(f"{path} has format version {version}, from a newer es-controller. Upgrade to read it.")
    given = read_options(table, path)
    if "config" in given:
        raise UsageError(f"{path}: a config file cannot name another one.")
    return {"adapt": False} | given if version == 1 else given  # it is from before the race


def as_toml(settings: Settings) -> str:
    return tomli_w.dumps({"format_version": CONFIG_VERSION, **settings.as_stored()})
