"""es-doctor"""

import dataclasses
import json
from collections.abc import Sequence

from es_controller.cli.common import Parser, run_command
from es_controller.errors import EXIT_FAILED
from es_controller.launcher.signals import StopRequest


def main(arguments: Sequence[str] | None = None) -> int:
    def command() -> int:
        parser = Parser(
            "es-doctor", "Check this machine, and say how to mend what is wrong.", "exit code: 1 on a problem"
        )
        parser.add_argument("--json", action="store_true", help="print ok, and checks with name, ok, detail and fix")
        as_json = parser.parse_args(arguments).json
        from es_controller.commands.doctor import run_checks

        checks = []
        for check in run_checks(StopRequest()):
            checks.append(check)
            if not as_json:
                print(f"{'ok' if check.ok else 'PROBLEM':<8}{check.name:<12}{check.detail}", flush=True)
                if check.fix:
                    print(f"{'':<20}{check.fix}", flush=True)
        healthy = all(check.ok for check in checks)
        if as_json:
            print(json.dumps({"ok": healthy, "checks": [dataclasses.asdict(check) for check in checks]}))
        return 0 if healthy else EXIT_FAILED

    return run_command(command)
