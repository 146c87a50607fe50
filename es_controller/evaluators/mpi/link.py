"""MPI, polled: a blocking call would spin on a core, ignore signals and hang with its peer."""

import ctypes
import os
import time
from typing import Any

import mpi4py

mpi4py.rc.initialize = mpi4py.rc.finalize = False
if os.environ.get("MPI4PY_LIBMPI"):
    os.environ.pop("MPI4PY_MPIABI", None)  # with this set, mpi4py would ignore the library that was named

from mpi4py import MPI  # noqa: E402


def library_name() -> str:
    name, version = MPI.get_vendor()
    return f"{name} {'.'.join(map(str, version))}"


class MpiLink:
    def __init__(self) -> None:
        if not MPI.Is_initialized():
            # Through ctypes, which lets go of the GIL: this waits for all ranks, and a thread may need to say so.
            # Rank 0 calls MPI from two threads, one at a time.
            ctypes.CDLL(MPI.__file__).MPI_Init_thread(None, None, MPI.THREAD_SERIALIZED, ctypes.byref(ctypes.c_int()))
        self._world = MPI.COMM_WORLD
        self.rank, self.size = self._world.rank, self._world.size
        self._status = MPI.Status()
        self._sending: list[MPI.Request] = []
        self._arriving: list[tuple[int, MPI.Request]] = []

    def send(self, rank: int, message: Any) -> None:
        self._sending.append(self._world.isend(message, rank))

    def receive(self) -> list[tuple[int, Any]]:
        if self._sending and MPI.Request.Testsome(self._sending) != []:
            self._sending = list(filter(None, self._sending))
        # The first probe often only makes progress.
        while probed := self._world.improbe(status=self._status) or self._world.improbe(status=self._status):
            self._arriving.append((self._status.source, probed.irecv()))
        arrived, waiting, held_up = [], [], set()
        for source, request in self._arriving:
            done, message = (False, None) if source in held_up else request.test()
            if done:
                arrived.append((source, message))
            else:
                waiting.append((source, request))
                held_up.add(source)
        self._arriving = waiting
        return arrived

    def broadcast(self, value: Any) -> Any:
        """Gives every rank the value of rank 0, once all have called it."""
        everyone = self._world.Ibarrier()
        while not everyone.Test():
            time.sleep(0.01)
        return self._world.bcast(value)

    def finish(self) -> None:
        """Call it on every rank, and only when all are known to be alive."""
        if not MPI.Is_finalized():
            MPI.Finalize()

    def abort(self, exit_code: int) -> None:
        self._world.Abort(exit_code)
