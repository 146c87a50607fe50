"""es-doctor"""

import dataclasses
import json
from collections.abc import Sequence

from es_controller.cli.common import Parser, run_command
from es_controller.config.options import OPTIONS, read_value
from es_controller.errors import EXIT_FAILED
from es_controller.launcher.signals import StopRequest


def main(arguments: Sequence[str] | None = None) -> int:
    def command() -> int:
        description = "Check this machine, or with TASK an environment, and say how to mend what is wrong."
        parser = Parser("es-doctor", description, "exit code: 1 on a problem")
        parser.add_argument("task", nargs="?", metavar="TASK", help=OPTIONS["task"].help)
        parser.add_argument("--env-arg", action="append", default=[], metavar="KEY=VALUE", help=OPTIONS["env_arg"].help)
        parser.add_argument("--json", action="store_true", help="print ok, and checks with name, ok, detail and fix")
        flags = parser.parse_args(arguments)
        as_json, env_arguments = flags.json, read_value("--env-arg", OPTIONS["env_arg"].read, flags.env_arg)
        from es_controller.commands.check_task import check_task
        from es_controller.commands.doctor import run_checks

        checks = []
        for check in check_task(flags.task, env_arguments) if flags.task else run_checks(StopRequest()):
            checks.append(check)
            if not as_json:
                print(f"{'ok' if check.ok else 'PROBLEM':<8}{check.name:<13}{check.detail}", flush=True)
                if check.fix:
                    print(f"{'':<21}{check.fix}", flush=True)
        healthy = all(check.ok for check in checks)
        if as_json:
            print(json.dumps({"ok": healthy, "checks": [dataclasses.asdict(check) for check in checks]}))
        return 0 if healthy else EXIT_FAILED

    return run_command(command)
