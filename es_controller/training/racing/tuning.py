"""The values of the settings that the user has left open: at a start's beginning, and after each setback."""

import math
from typing import Any, NamedTuple

from es_controller.core.metrics import RETURN
from es_controller.policies.architecture import Architecture
from es_controller.search import recipes
from es_controller.search.optimizers.cma_es import FullCma
from es_controller.search.optimizers.mirrored_cma import MirroredCma
from es_controller.search.optimizers.registry import optimizers
from es_controller.search.race import Standing
from es_controller.search.recipes import Recipe
from es_controller.support.units import rounded
from es_controller.training.policy_plan import PolicyPlan
from es_controller.training.start import Start

Values = dict[str, Any]

FIRST_POPULATION, LARGEST_POPULATION, MOST_EPISODES = 16, 512, 256
CANDIDATES_AN_EPISODE = 4  # episodes and population grow in about this ratio
FIRST_GROWTH, GROWTH = 80, 0.68  # under noise, generations of k times the first size last until 80 * k ** 0.68
FULL_MATRIX_UP_TO = 30  # parameters; under noise, a larger matrix learns too slowly to help
SHORT_FACTOR = 4.5  # a short episode has this many times the square root of the longest one's steps
AVERAGING = 10
MOST_TIES = 8  # generations in a row, before short episodes lengthen
FIRST_EVAL_EPISODES, VALIDATION_SHARE = 16, 0.16  # the second is of the training steps
TOO_MUCH_LUCK = 0.2  # of the variance among candidates; RA-CMA-ES aims for the same
# A rating from few games favours whichever start is new to the champions, so there the starts enter later.
_SLOWER_ON_FEW_GAMES, _POPULATION_ON_FEW_GAMES = 64, 128
_CAUTION_WITH_INIT = 0.2
_FEWEST_STARTS = 3
_MOST_OF_THE_GAIN, _NEARLY_ALL = 0.95, 0.9
_MOST_NUMBERS = 4_000_000  # of all candidates together


class Measures(NamedTuple):
    """What the run has seen of its task."""

    idle_reward: float = 0.0  # of the untrained policy, in a step
    longest: int = 1  # episode
    lengths_differ: bool = False  # or else a reward shift would change no ranking
    is_noisy: bool = False  # whether a policy's return has ever depended on the seed


def episodes_in_a_round(plan: PolicyPlan) -> int:
    """Those of two first generations, so that a start gets somewhere however large the user has made them."""
    table = first_generation(plan) | plan.settings.as_table()
    episodes = max(table["population"] * table["episodes"], FIRST_POPULATION)
    return 2 * episodes * (_SLOWER_ON_FEW_GAMES if plan.has_few_games else 1)


def first_generation(plan: PolicyPlan) -> Values:
    population = _POPULATION_ON_FEW_GAMES if plan.has_few_games else FIRST_POPULATION
    return {"population": population, "episodes": 2 if plan.task.opponent else 1}


def shape_for(recipe: Recipe, plan: PolicyPlan) -> int:
    return min(recipes.POLICIES.index(recipe.policy), len(plan.shapes) - 1)


def planned_recipes(plan: PolicyPlan) -> list[Recipe]:
    """Without those that the user's flags make the same as an earlier one. But luck alone is worth a few starts."""
    likely = Measures(idle_reward=1.0, longest=1000, lengths_differ=True)
    distinct: dict[str, Recipe] = {}
    for recipe in recipes.PLANNED:
        distinct.setdefault(repr(first_values(recipe, plan, likely)), recipe)
    return [*distinct.values(), *recipes.PLANNED[:1] * (_FEWEST_STARTS - len(distinct))]


def first_plans(plan: PolicyPlan) -> list[PolicyPlan]:
    """Of the planned starts, as far as they are known before the task is measured."""
    return [plan_of(recipe, first_values(recipe, plan, Measures()), plan) for recipe in planned_recipes(plan)]


def plan_of(recipe: Recipe, values: Values, plan: PolicyPlan) -> PolicyPlan:
    return plan.of_a_start(values, shape_for(recipe, plan))


def first_values(recipe: Recipe, plan: PolicyPlan, measures: Measures) -> Values:
    settings, architecture = plan.settings, plan.shapes[shape_for(recipe, plan)]
    reach = recipe.reach * (_CAUTION_WITH_INIT if settings.policy.init and not architecture.parameters else 1)
    sigma, output_gain = _first_steps(reach, architecture)
    is_small = architecture.parameter_count <= FULL_MATRIX_UP_TO and not plan.has_few_games
    has_a_matrix = is_small and settings.optimizer.population >= FullCma.minimum_population
    # Against costs, staying alive must pay, and not only be free.
    shift = -recipe.cancels * measures.idle_reward * (2 if measures.idle_reward < 0 < recipe.cancels else 1)
    shift *= measures.lengths_differ and "reward_shift" in settings.open and plan.goal.aims[0][0] == RETURN
    short = int(SHORT_FACTOR * math.sqrt(measures.longest))
    is_short = recipe.is_short and not (shift or plan.goal.has_members) and 2 * short <= measures.longest
    values = architecture.as_settings() | {
        "optimizer": FullCma.name if has_a_matrix else MirroredCma.name,
        **first_generation(plan),
        "sigma": _plain(sigma),
        "averaging": AVERAGING if measures.is_noisy else 1,
        "reward_shift": _plain(shift),
        "max_steps": short if is_short else plan.longest_allowed,
    }
    if values.get("hidden"):
        values["output_gain"] = _plain(output_gain)
    if "optimizer" not in settings.open:
        values["learning_rate"] = _plain((sigma if "sigma" in settings.open else settings.optimizer.sigma) / 10)
    return {name: value for name, value in values.items() if name in settings.open}


def _first_steps(reach: float, architecture: Architecture) -> tuple[float, float]:
    """`sigma` and `output_gain`. Nothing tells the scale of a model's unnamed parameters, so those are spread wider."""
    if architecture.parameters:
        return reach / recipes.PLANNED[0].reach, 1.0
    if not (features := architecture.feature_count):
        return reach**2, 1.0
    hidden = architecture.as_settings().get("hidden")
    return reach / math.sqrt(features + 1), math.sqrt((features + 1) / (hidden[-1] + 1)) if hidden else 1.0


def longer_episodes(standing: Standing, plan: PolicyPlan, measures: Measures) -> Values:
    """Nothing if they have their full length."""
    if (limit := standing.values.get("max_steps")) in (None, plan.longest_allowed):
        return {}
    return {"max_steps": 2 * limit if 3 * limit <= measures.longest else plan.longest_allowed}


def after_a_turn(standing: Standing, start: Start, measures: Measures, leads: bool) -> Values:
    """On a plateau, first its aids go, and then its generations grow.

    Noise also makes them grow with age: a young search needs many steps, and an old one exact steps.
    """
    plan: Any = start.plan
    values, settings = standing.values, plan.settings
    changes: Values = {"averaging": AVERAGING if measures.is_noisy else 1}
    is_lucky = measures.is_noisy and (standing.luck is None or standing.luck > TOO_MUCH_LUCK)
    limit = values.get("max_steps") or math.inf
    fails_after_the_cut = start.mean_steps > _NEARLY_ALL * limit and standing.validation_length < measures.longest / 2
    if (standing.is_on_a_plateau or fails_after_the_cut) and (longer := longer_episodes(standing, plan, measures)):
        changes |= longer
    elif standing.is_on_a_plateau:
        changes |= _doubled(values, plan, is_lucky)
        changes["reward_shift"] = _plain(settings.aids.reward_shift / (2 if leads else 1))
    elif is_lucky and standing.generations >= FIRST_GROWTH * (_size(values) / _size(standing.stages[0])) ** GROWTH:
        changes |= _doubled(values, plan, is_lucky)
    return {name: value for name, value in changes.items() if values.get(name, value) != value}


def _size(values: Values) -> int:
    return values.get("population", 1) * values.get("episodes", 1)


def can_change_its_population(optimizer: str) -> bool:
    """In mid-search. The state of any other may have a row for each candidate."""
    return optimizer in optimizers() and optimizers()[optimizer].grows_at_a_restart


def _doubled(values: Values, plan: PolicyPlan, is_lucky: bool) -> Values:
    """With few episodes, ranks overlook a rare failure however many candidates there are."""
    episodes, population = plan.settings.episodes.episodes, plan.settings.optimizer.population
    may_grow = "population" in values and can_change_its_population(plan.settings.optimizer.optimizer)
    may_grow = may_grow and 2 * population <= min(LARGEST_POPULATION, _MOST_NUMBERS // plan.space.size)
    may_repeat = is_lucky and "episodes" in values and episodes < MOST_EPISODES
    if may_repeat and not (may_grow and CANDIDATES_AN_EPISODE * episodes >= population):
        return {"episodes": 2 * episodes}
    return {"population": 2 * population} if may_grow else {}


def values_that_mattered(standing: Standing, first_score: float) -> Values:
    """For a plain search like this start: those with which it made most of its gain, and its growth as a ramp."""
    scores = [-math.inf if score is None else score for score in (*standing.stage_scores, standing.best)]
    enough = min(first_score + _MOST_OF_THE_GAIN * (scores[-1] - first_score), scores[-1])
    stage = next(each for each, score in zip(standing.stages, scores, strict=True) if score >= enough)
    values = stage | {name: value for name, value in standing.values.items() if name in ("episodes", "averaging")}
    if values.get("episodes", 1) > 1:
        values["episode_ramp"] = math.ceil(standing.generations / values["episodes"])
    return values


def _plain(value: float) -> float:
    """As a person would type it."""
    return rounded(value, 2) + 0.0
