"""A small shared file through which the supervisor sees its ranks, even one that is frozen or dead."""

from pathlib import Path

import numpy as np

# The first row. The supervisor sets STOP to a signal's number; rank 0 counts BEATS, and says in PATIENCE for how
# many seconds they may pause.
STOP, BEATS, PATIENCE = range(3)
# Then a row for each rank. SEED is -1 between jobs.
PROCESS, SEED = range(2)
_COLUMNS = 8  # a cache line for each rank


class Board:
    def __init__(self, path: Path | None, rank: int = 0) -> None:
        """Without a path, as under a user's own mpirun, it is private memory that nobody reads."""
        cells = np.asarray(np.memmap(path, np.int64, "r+")) if path else np.zeros(2 * _COLUMNS, np.int64)
        rows = cells.reshape(-1, _COLUMNS)
        self.shared, self.ranks = rows[0], rows[1:]
        self.own = self.ranks[rank if path else 0]

    def show_seed(self, seed: int) -> None:
        self.own[SEED] = seed

    @classmethod
    def create(cls, path: Path, ranks: int) -> "Board":
        rows = np.zeros((ranks + 1, _COLUMNS), np.int64)
        rows[1:, SEED] = -1
        path.write_bytes(rows.tobytes())
        return cls(path)
