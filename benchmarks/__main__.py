import argparse
import os
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"

from benchmarks import (  # noqa: E402
    agents,
    beside_ppo,
    defaults,
    fixed_costs,
    goals,
    many_ranks,
    model_files,
    own_controllers,
    own_parts,
    own_plants,
    scaling,
    scores,
    speed,
    transfer,
    world_models,
)

SECTIONS = {
    "steps": speed.car_racing_steps,
    "overhead": speed.overhead,
    "own-plant": speed.own_plant,
    "jax": own_plants.beside_jax,
    "short-episodes": own_plants.one_step_episodes,
    "second-worker": own_plants.second_worker,
    "controller": own_controllers.speed,
    "map": own_controllers.score_map,
    "known": own_controllers.known_controllers,
    "integers": own_controllers.integers,
    "robust": goals.robustness,
    "conditions": goals.cost_of_conditions,
    "require": goals.requirements,
    "constraints": goals.constraints,
    "front": goals.front,
    "grid": goals.grid,
    "ode": model_files.equations,
    "mujoco-env": model_files.mujoco_models,
    "fmu": model_files.fmu,
    "slime": agents.slime_volley,
    "slime-steps": agents.slime_steps,
    "cycle": agents.cycle,
    "tic-tac-toe": agents.tic_tac_toe,
    "spread": agents.spread,
    "mujoco": speed.mujoco_steps,
    "rigid-steps": speed.rigid_body_steps,
    "rigid-transfer": transfer.transfer,
    "own-model": own_parts.model_overhead,
    "second-call": fixed_costs.second_call,
    "trivial-calls": fixed_costs.trivial_calls,
    "bbob": own_parts.bbob,
    "minimize-ranks": own_parts.two_workers,
    "ranks": scaling.two_ranks,
    "sleepers": many_ranks.sleepers,
    "model": many_ranks.model,
    "growth": scaling.growth,
    "memory": scaling.memory,
    "car-default": scores.car_default,
    "no-preset": defaults.without_presets,
    "everyday": defaults.everyday,
    "small-budgets": defaults.small_budgets,
    "dm-control": defaults.dm_control,
    "ppo": beside_ppo.compare,
    "tuning": scores.tuning,
    "presets": scores.presets,
    "world-zh": world_models.with_memory,
    "world-z": world_models.latent_alone,
    "world-dream": world_models.dream,
    "world-paper": world_models.paper_size,
    "large": scaling.large_policy,
    "first-run": speed.first_run,
    "start-up": speed.start_up,
    "sweep": speed.sweep_of_short_runs,
    "report": scaling.long_report,
}
QUICK = ("steps", "overhead", "own-model", "ranks", "sleepers", "model", "growth", "memory", "large", "start-up")

parser = argparse.ArgumentParser("python -m benchmarks", description=f"With no section: {', '.join(QUICK)}.")
parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
parser.add_argument("--peers", type=Path, default=Path("build/peers"), help="the peers' venv; made if it is missing")
parser.add_argument("--release", type=Path, help="a venv with an earlier release, for jax and first-run")
parser.add_argument("--runs", type=Path, default=Path("build/runs"), help="where the scored runs are kept and reused")
parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="training seeds of the scored runs")
parser.add_argument("--gymnasium-episodes", type=int, default=100, help="to confirm the first two policies; 0 skips it")
parser.add_argument("--tasks", nargs="+", default=list(scores.TARGETS), help="the presets to score")
parser.add_argument("--estool", type=Path, nargs="*", default=[], help="walkers from its zoo, for rigid-transfer")
options = parser.parse_args()
if unknown := set(options.sections) - set(SECTIONS):
    parser.error(f"unknown section {unknown.pop()}")
for name in options.sections or QUICK:
    print(f"\n== {name}", flush=True)
    SECTIONS[name](options)
