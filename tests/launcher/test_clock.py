import os
import time

from forking import Fork

from es_controller.support.clock import awake_seconds


def test_a_process_that_is_forked_while_a_thread_reads_the_clock_can_read_it():
    def read():
        time.sleep(0.1)  # a quick second look takes no lock
        return int(awake_seconds() <= 0)

    with awake_seconds.__self__._lock:
        child = Fork(read, [], os.environ, output=2)
    try:
        assert child.wait(timeout=30) == 0
    finally:
        child.kill()
