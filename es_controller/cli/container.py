"""The image's entry point: `train` is SageMaker's call, a command's name runs it, and all else goes to es-train."""

import os
import sys
from pathlib import Path

from es_controller.cli import sagemaker, train


def main(arguments: list[str]) -> int:
    if arguments == ["train"]:
        return sagemaker.main()
    commands = {path.name: path for path in Path(sys.executable).parent.glob("es-*")}
    if arguments and arguments[0] in commands:
        os.execv(commands[arguments[0]], arguments)
    return train.main(arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
