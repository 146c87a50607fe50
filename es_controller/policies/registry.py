"""Which family a run or a file belongs to."""

import functools
from collections.abc import Mapping
from typing import Any

from es_controller.policies.family import ModelFamily
from es_controller.policies.named import NamedModels
from es_controller.policies.network import Networks
from es_controller.policies.team import Teams
from es_controller.support.registry import plugged_in


@functools.cache
def families() -> list[ModelFamily]:
    """Networks come last, as they take whatever no other family claims."""
    return [NamedModels(), Teams(), *(family() for family in plugged_in("model family")), Networks()]


def family_asked_for(given: Mapping[str, Any]) -> ModelFamily:
    return next(family for family in families() if family.is_asked_for(family.settings_group.of(given)))


def family_of(description: Mapping[str, Any]) -> ModelFamily:
    return next(family for family in families() if family.owns(description))
