"""The two uses of the training loop."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from es_controller.store.run_folder import RunFolder
from es_controller.training import narration
from es_controller.training.minimizing import narration as minimizing_narration
from es_controller.training.minimizing.minimizer import Minimizer
from es_controller.training.minimizing.planning import plan_minimization
from es_controller.training.plan import Plan
from es_controller.training.planning import make_plan
from es_controller.training.request import Request
from es_controller.training.trainer import Trainer


class Procedure(NamedTuple):
    make_plan: Callable[[Request, RunFolder | None, Callable[[], int]], Plan]
    trainer: type[Trainer]
    opening: Callable[..., list[str]]
    closing: Callable[..., list[str]]
    gets_a_review: bool  # a curve and advice


TRAINING = Procedure(make_plan, Trainer, narration.opening, narration.closing, gets_a_review=True)


def minimizing(x0: Any, bounds: Any) -> Procedure:
    plan = functools.partial(plan_minimization, x0, bounds)
    return Procedure(plan, Minimizer, minimizing_narration.opening, minimizing_narration.closing, gets_a_review=False)
