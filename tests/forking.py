"""A copy of the test's process in place of a new interpreter. It can be signalled and killed like any other."""

import os
import signal
import sys
import time
import traceback


class Fork:
    """It has the part of `subprocess.Popen` that we use. The result of `main` is the exit code."""

    is_allowed = False

    def __init__(self, main, arguments, environment, output):
        self.returncode, self.pid = None, os.fork()
        if self.pid:
            while os.getsid(self.pid) != self.pid:  # as with Popen, its group can be signalled from now on
                time.sleep(0.001)
            return
        code = 1
        try:
            os.setsid()
            for number in (signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP):
                signal.signal(number, signal.SIG_DFL)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            os.dup2(output, 1), os.dup2(output, 2)
            for number in map(int, os.listdir("/dev/fd")):  # the parent's locks and pipes must end with the parent
                if number > 2:
                    os.dup2(0, number)
            sys.stdout, sys.stderr = (open(number, "w", buffering=1, closefd=False) for number in (1, 2))  # noqa: SIM115
            sys.argv[:] = arguments
            os.environ.update(environment)
            code = main()
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            os._exit(code if isinstance(code, int) else 0)

    def poll(self):
        if self.returncode is None and (status := os.waitpid(self.pid, os.WNOHANG))[0]:
            self.returncode = os.waitstatus_to_exitcode(status[1])
        return self.returncode

    def wait(self, timeout=float("inf")):
        deadline = time.monotonic() + timeout
        while self.poll() is None:
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.01)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
