"""Finding implementations, so that general code lists none: the files of a package, and what plug-ins offer."""

import importlib
import inspect
import pkgutil
from types import ModuleType
from typing import Any, TypeVar

Base = TypeVar("Base", bound=type)

_PLUGINS = ("es_controller.world_models",)


def modules_in(package: str) -> list[ModuleType]:
    """Every file and folder directly inside a package, imported."""
    found = pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")
    return [importlib.import_module(module.name) for module in found]


def named_classes_in(package: str, base: Base) -> dict[str, Base]:
    """The subclasses of `base` that give themselves a `name`, by that name."""
    classes: list[Any] = [
        each for module in modules_in(package) for _, each in inspect.getmembers(module, inspect.isclass)
    ]
    named = {each.name: each for each in classes if issubclass(each, base) and vars(each).get("name")}
    return dict(sorted(named.items()))


def plugged_in(kind: str) -> list[Any]:
    """What the plug-ins list under `kind` in their `OFFERS`. Each is imported only now."""
    offers = [importlib.import_module(plugin).OFFERS for plugin in _PLUGINS]
    return [pkgutil.resolve_name(offer[kind]) for offer in offers if kind in offer]
