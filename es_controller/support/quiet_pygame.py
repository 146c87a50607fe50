"""pygame prints a banner when it is first imported, unless a variable is set."""

import importlib
import os
from typing import Any


def hide_pygame_banner() -> None:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")


def import_pygame() -> Any:
    hide_pygame_banner()
    return importlib.import_module("pygame")
