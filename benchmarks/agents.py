"""Several agents. `tic-tac-toe` and `spread` need `pip install pettingzoo mpe2`. The runs in --runs are reused."""

import tempfile
from pathlib import Path

import numpy as np

import es_controller as es
from benchmarks.common import ask_peer, micros_a_step, plan_for, player, read_run, verdict
from es_controller.core.metrics import RETURN, STEPS
from es_controller.core.problem import Batch, Purpose
from es_controller.formats.policy_file import read_policy
from es_controller.store.run_folder import RunFolder
from es_controller.training.self_play.pool import Pool
from es_controller.zoo.slime_volley import SlimeVolley, game

FIRST_SEED, _GAMES = 131, 1000  # lower seeds took part in tuning


def _trained(options, name, task, seed, **flags):
    if not (folder := options.runs / f"{name}-{seed}").joinpath("summary.json").exists():
        es.train(task, seed=seed, out=folder, resume=True, quiet=True, **flags)
    return folder, read_run(folder)


def slime_volley(options):
    scores = []
    for seed in range(FIRST_SEED, FIRST_SEED + 3):
        folder, run = _trained(options, "slime", "slime_volley", seed, test_episodes=0)
        es.load_policy(folder).save(export := folder / "policy.json")
        mean, std, _ = ask_peer(options, "slime_matches", export, _GAMES)
        scores.append(mean * (run["seconds"] <= 600))
        print(
            f"| {seed} | {run['seconds']:.0f} s | {read_policy(folder).architecture.label} | {mean:.2f} ± {std:.2f} |",
            flush=True,
        )
    print(f"0.35 on two seeds: {verdict(np.median(scores) >= 0.35)}")


def slime_steps(options):
    """Each of the original's steps is repeated from its state. After a point, the ball is served at random."""
    (ours := SlimeVolley()).reset(seed=0)
    errors, points = [], 0
    for state, buttons, theirs in ask_peer(options, "slime_steps", 40):
        ours.reset(seed=0)
        ours.state()[: game.SEEN], ours.state()[game.SEEN :] = state, state[: game.BODIES]
        seen, rewards, terminated, *_ = ours.step(dict(zip(ours.agents, buttons, strict=True)))
        found = np.concatenate([*seen.values(), [rewards["player_0"], terminated["player_0"]]])
        errors.append(np.abs(found - theirs).max())
        points += abs(theirs[-2])
    print(
        f"{len(errors):,} steps with {points} points differ by at most {max(errors):.1e}: {verdict(max(errors) < 1e-6)}"
    )

    folder, _ = _trained(options, "slime", "slime_volley", FIRST_SEED, test_episodes=0)
    (policy := es.load_policy(folder)).save(export := folder / "policy.json")
    plan = plan_for("slime_volley", init=policy, adapt=0)
    play, (params, normaliser) = player(plan.problem()), plan.start()
    pool = {"champions": {0: (0, params, normaliser)}, "lineup": [0], "game_length": 3000}
    batch = Batch(Purpose.TRAINING, 64, np.tile(params, (64, 1)), range(16), normaliser, **pool)
    (micros,), original = (
        micros_a_step(lambda: play(batch)[STEPS].sum()),
        ask_peer(options, "slime_matches", export, 10)[2],
    )
    print(f"{1000 * micros:.0f} ns a step against {original:.0f} µs: {verdict(original >= 50 * micros)}")


def cycle(options):
    """The lead of best.h5 over each player that repeats a move, and the earlier champions that clearly beat it.

    Each run has ten stages, and the champions are all that the pool has held at the end of any.
    """
    task = "examples.rock_paper_scissors:RockPaperScissors"
    for champions in (64, 1):
        for seed in range(FIRST_SEED, FIRST_SEED + 5):
            flags = {"champions": champions, "seed": seed, "test_episodes": 0}
            with tempfile.TemporaryDirectory() as out:
                earlier, folder = {}, RunFolder(Path(out))
                for steps in range(10_000_000, 100_000_001, 10_000_000):
                    es.train(task, out=out, resume=True, max_env_steps=steps, workers=1, quiet=True, **flags)
                    earlier |= Pool.in_checkpoint(folder.read_checkpoint()).for_a_batch
                plan = plan_for(task, **flags)
                _judge_in_a_cycle(plan, plan.read_best(folder), earlier, f"| {champions} | {seed} |")


def _judge_in_a_cycle(plan, best, earlier, label):
    play = player(plan.problem())

    def lead_over(champion):
        returns = play(best.batch(Purpose.VALIDATION, range(_GAMES), champions={0: champion}, lineup=[0]))[RETURN]
        return returns.mean(), returns.std() / np.sqrt(_GAMES)

    repeaters = [lead_over((0, np.r_[np.zeros(18), move].astype("f"), best.normaliser))[0] for move in np.eye(3)]
    leads = [lead_over(champion) for generation, champion in earlier.items() if generation < best.generation]
    lost = sum(lead < -3 * error for lead, error in leads)
    print(f"{label} {np.round(repeaters).tolist()} | {lost} of {len(leads)} |", flush=True)


def tic_tac_toe(options):
    for seed in range(FIRST_SEED, FIRST_SEED + 3):
        flags = {"self_play": True, "max_time": "2m", "test_episodes": 4000}
        run = _trained(options, "tic-tac-toe", "pettingzoo:classic/tictactoe-v3", seed, **flags)[1]
        won, lost = (run["test"]["info"][key] for key in ("win", "loss"))
        print(
            f"| {seed} | {run['episodes']:,} | {won:.1%} | {lost:.1%} | {verdict(won >= 0.75 and lost <= 0.12)}",
            flush=True,
        )


def spread(options):
    name = "mpe/simple_spread-v4"
    ours = _trained(options, "spread", f"mpe2:{name}", FIRST_SEED, max_time="10m", test_episodes=_GAMES)[1]["test"][
        "mean"
    ]
    print(f"| es-controller | {ours:.2f} |", flush=True)
    theirs = ask_peer(options, "shared_ppo", name, FIRST_SEED, 1200, _GAMES)
    print(f"| PPO | {theirs:.2f} | {verdict(ours > theirs)}")
