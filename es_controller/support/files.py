"""Reading a small file that the user may have saved."""

from pathlib import Path

from es_controller.errors import UsageError


def read_bytes(path: Path, kind: str, most_megabytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(most_megabytes * 1_000_000 + 1)
    except OSError as error:
        raise UsageError(f"Cannot read the {kind} {path}: {error.strerror}.") from None
    if len(content) > most_megabytes * 1_000_000:
        raise UsageError(f"{path} is larger than {most_megabytes} MB, the limit for a {kind}.")
    return content


def read_text(path: Path, kind: str, most_megabytes: int) -> str:
    try:
        return read_bytes(path, kind, most_megabytes).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
