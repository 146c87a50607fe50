"""config.toml, and the config files that users write."""

import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from es_controller.config.options import read_options, read_value
from es_controller.config.settings import Settings
from es_controller.config.values import whole
from es_controller.errors import UsageError

CONFIG_VERSION = 1

_MAX_CONFIG_BYTES = 1_000_000


def read_config(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_CONFIG_BYTES + 1)
        if len(content) > _MAX_CONFIG_BYTES:
            raise UsageError(f"{path} is larger than 1 MB, the limit for a config file.")
        table = tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read the config file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except UsageError:
        raise
    except (ValueError, RecursionError) as error:
        raise UsageError(f'{path} is not valid TOML: {error}. Lines look like: optimizer = "cma"') from None
    version_key = next((key for key in table if key.lower() == "format_version"), "")
    version = read_value(f"{path}: format_version", whole(1), table.pop(version_key, CONFIG_VERSION))
    if version > CONFIG_VERSION:
        raise UsageError(f"{path} has format version {version}, from a newer es-controller. Upgrade to read it.")
    given = read_options(table, path)
    if "config" in given:
        raise UsageError(f"{path}: a config file cannot name another one.")
    return given


def as_toml(settings: Settings) -> str:
    return tomli_w.dumps({"format_version": CONFIG_VERSION, **settings.as_stored()})
