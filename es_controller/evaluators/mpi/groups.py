"""Who takes orders from whom. With many ranks, rank 0 talks only to the leaders of groups."""

import itertools
import math

_MOST_WITHOUT_GROUPS = 16


def groups_among(ranks: int) -> list[range]:
    """Every rank but 0, in groups that their first rank leads. Neighbouring ranks usually share a host."""
    count = ranks - 1 if ranks <= _MOST_WITHOUT_GROUPS else round(math.sqrt(ranks))
    firsts = [1 + (ranks - 1) * group // count for group in range(count)]
    return [range(first, end) for first, end in itertools.pairwise([*firsts, ranks])]


def group_of(rank: int, ranks: int) -> range:
    return next(group for group in groups_among(ranks) if rank in group)
