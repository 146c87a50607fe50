"""One `es-world-model` from start to end."""

import json
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from es_controller.config.scoring import flag_of
from es_controller.errors import UsageError, writing
from es_controller.evaluators.workload import Workload
from es_controller.formats.policy_file import SavedPolicy, read_policy
from es_controller.policies.network import hinted_spaces
from es_controller.store.atomic import write_atomically
from es_controller.store.lock import hold_lock
from es_controller.support.units import brief, counted, format_size
from es_controller.support.versions import versions
from es_controller.tasks.backends.choice import choose_simulator, judge_agreement
from es_controller.tasks.inspection import inspect_task
from es_controller.tasks.task import Task
from es_controller.ui.console import Console
from es_controller.world_models.file import write_world_model
from es_controller.world_models.making import gallery
from es_controller.world_models.making.collection import Collection
from es_controller.world_models.making.progress import Stage
from es_controller.world_models.making.recipe import DEFAULTS, SIZES, Recipe
from es_controller.world_models.making.work_folder import WORK, WorkFolder, load, save
from es_controller.world_models.model import picture_channels
from es_controller.zoo.registry import preset_for, presets

RunOnRanks = Callable[[Workload, int], None]  # gets the number of jobs too; it raises unless the workload finishes


def make_world_model(
    given: dict[str, Any],
    out: Path,
    workers: int,
    console: Console,
    stop: Callable[[], int],
    run_on_ranks: RunOnRanks,
    trust: bool,
) -> None:
    """`given` holds the parts of a recipe that the user named."""
    work, notes, driver = WorkFolder(out.absolute()), list[str](), None
    if work.recipe.exists():
        recipe = _resumed(given, work, notes)
    else:
        recipe, driver = _planned(given, notes)
    if recipe.policy:
        (driver or read_policy(work.driver)).check_trust(recipe.policy, trust, task=None)
    with writing(work.path):
        work.path.mkdir(exist_ok=True)
    with hold_lock(work.lock):
        if driver:
            driver.write(work.driver)
        save(work.recipe, {}, recipe.as_table())
        for line in (*_opening(recipe, workers), *notes):
            console.say(line)
        try:
            _collect(recipe, work, run_on_ranks, Stage("Episodes", console, stop))
            _learn(recipe, work, workers, lambda name: Stage(name, console, stop))
        finally:
            console.end_status()
    train = ["es-train", recipe.task, "--world-model", str(out)]
    train += [word for key, value in recipe.env_arg.items() for word in ("--env-arg", f"{key}={value!r}")]
    console.say(f"Model      {out}; {work.path} is no longer needed")
    console.say(f"Pictures   {work.reconstructions}, {work.dream}")
    console.say(f"Use it     {shlex.join(train)}")


def _planned(given: dict[str, Any], notes: list[str]) -> tuple[Recipe, SavedPolicy | None]:
    preset = preset_for(given["task"])
    simulator, task = choose_simulator(preset.simulator, given, notes), Task(preset.env_id, given.get("env_arg", {}))
    findings = inspect_task(task, presets())
    observations, actions = hinted_spaces(findings, preset.hints, "image")
    notes += [f"Warning: {warning}" for warning in findings.warnings]
    picture_channels(observations)  # refuses what is no image
    driver = read_policy(given["policy"]) if "policy" in given else None
    if driver:
        driver.architecture.spaces.check_fit(findings, "The policy")
    if preset.simulator and simulator == "fast":
        notes += judge_agreement(preset.simulator.disagreement(task), insisted="simulator" in given)
    chosen: dict[str, Any] = {"policy": None} | DEFAULTS | given
    chosen |= {"task": preset.name, "env_arg": dict(task.arguments), "simulator": simulator}
    layers = SIZES[chosen["size"]]
    return Recipe(**chosen, env_id=task.id, observations=observations, actions=actions, layers=layers), driver


def _resumed(given: dict[str, Any], work: WorkFolder, notes: list[str]) -> Recipe:
    table, _ = WORK.read(work.recipe)
    with WORK.making_sense_of(work.recipe):
        recipe = Recipe.from_table(table)
    preset = preset_for(given["task"])
    for name, value in (given | {"task": preset.name, "env_id": preset.env_id}).items():
        if json.dumps(value, sort_keys=True) != json.dumps(was := getattr(recipe, name), sort_keys=True):
            spelled = "task" if name in ("task", "env_id") else flag_of(name)
            raise UsageError(
                f"{work.path} was begun with another {spelled}: {brief(was)}, not {brief(value)}. "
                "Choose another --out, or delete that folder."
            )
    notes.append(f"Going on from the work in {work.path}.")
    return recipe


def _opening(recipe: Recipe, workers: int) -> list[str]:
    size, driver = recipe.layers, recipe.policy or "random actions"
    where = ", on the fast simulator" if recipe.simulator == "fast" else ""
    return [
        f"Task       {recipe.env_id}{where}",
        f"Data       {recipe.frames:,} frames from {driver}, seed {recipe.seed}, {counted(workers, 'worker')}",
        f"Size       {recipe.size}: {size.side} x {size.side} pictures, z of {size.latent}, h of {size.units}",
        f"Stops at   {counted(recipe.vae_epochs, 'epoch')} of the VAE, then {recipe.rnn_epochs} of the MDN-RNN",
    ]


def _collect(recipe: Recipe, work: WorkFolder, run_on_ranks: RunOnRanks, stage: Stage) -> None:
    collection = Collection(recipe, work, read_policy(work.driver) if recipe.policy else None)
    if missing := collection.missing_shards():
        run_on_ranks(collection, len(missing))
    size = sum(work.episodes(shard).stat().st_size for shard in range(recipe.shards))
    stage.finish(f"{recipe.frames:,} frames, {format_size(size)}")


def _learn(recipe: Recipe, work: WorkFolder, workers: int, stage: Callable[[str], Stage]) -> None:
    from es_controller.world_models.making import learning  # only now: torch takes seconds and 200 MB

    with learning.rounding_tiny_numbers_to_zero():
        learner = learning.Learner(recipe, work, workers)
        on = " (GPU)" if learner.device.type == "cuda" else ""
        figures = {"vae": learner.train_vae(stage("VAE" + on))}
        learner.encode(stage("Encoding"))
        figures["rnn"] = learner.train_rnn(stage("RNN" + on))
        model, episodes = learner.model(), load(work.episodes(0))
        write_atomically(work.reconstructions, gallery.reconstructions_png(model, episodes))
        write_atomically(work.dream, gallery.dream_png(model, episodes))
    write_world_model(work.out, model, {"recipe": recipe.as_table(), "figures": figures, "versions": versions()})
