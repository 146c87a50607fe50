"""The first stage: the evaluator's workers play the episodes, and rank 0 writes the files."""

from typing import Any

import numpy as np

from es_controller.core.evaluator import Evaluator
from es_controller.core.events import Listener
from es_controller.core.problem import Batch, Purpose
from es_controller.evaluators.workload import Workload
from es_controller.formats.policy_file import SavedPolicy
from es_controller.store.atomic import write_atomically
from es_controller.ui.pace import Pace
from es_controller.world_models.making.recipe import Recipe
from es_controller.world_models.making.recording import Recording
from es_controller.world_models.making.work_folder import WorkFolder


class Collection(Workload):
    def __init__(self, recipe: Recipe, work: WorkFolder, driver: SavedPolicy | None) -> None:
        self.problem = Recording(recipe, driver)
        self._recipe, self._work = recipe, work

    def missing_shards(self) -> list[int]:
        return [shard for shard in range(self._recipe.shards) if not self._work.episodes(shard).exists()]

    def run(self, evaluator: Evaluator, listener: Listener, restarts: int) -> dict[str, Any]:
        """One shard for each worker at a time, so that few are in memory and a kill loses little."""
        recipe, missing = self._recipe, self.missing_shards()
        played = recipe.frames - sum(map(recipe.frames_in, missing))
        pace = Pace(done_before=played / recipe.frames)
        listener.saved(played)
        for first in range(0, len(missing), evaluator.workers):
            done = played / recipe.frames
            listener.status(f"Episodes: {played:,} of {recipe.frames:,} frames", done, pace.seconds_left(done))
            shards = missing[first : first + evaluator.workers]
            files = evaluator.evaluate(Batch.of_one(Purpose.TRAINING, np.zeros(0), np.zeros((2, 0)), shards)).extras
            for number, shard in enumerate(shards):
                write_atomically(self._work.episodes(shard), files[number])
                played += recipe.frames_in(shard)
            listener.saved(played)
        return {"frames": played}
