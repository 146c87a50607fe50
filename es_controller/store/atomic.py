"""Writing a file so that a kill or a full disk leaves the old one whole."""

import contextlib
import os
from pathlib import Path

from es_controller.errors import UsageError, writing


def check_folder_of(path: Path) -> None:
    """Before the work whose result is to go there."""
    if not path.parent.is_dir():
        raise UsageError(f"There is no folder {path.parent}.")


def temporary_name(path: Path) -> Path:
    return path.with_name(path.name + ".tmp")


def write_atomically(path: Path, content: bytes | memoryview, keep_old_as: Path | None = None) -> None:
    """`keep_old_as` lies in the same folder. If another folder takes that one's name meanwhile, it is left alone."""
    temporary = temporary_name(path)
    with writing(path), contextlib.ExitStack() as stack:
        stack.callback(os.close, folder := os.open(path.parent, os.O_RDONLY))
        try:
            with temporary.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            temporary.unlink(missing_ok=True)
            raise
        if keep_old_as and path.exists():
            os.replace(path.name, keep_old_as.name, src_dir_fd=folder, dst_dir_fd=folder)
        os.replace(temporary.name, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        with contextlib.suppress(OSError):  # some network file systems cannot sync a folder
            os.fsync(folder)
