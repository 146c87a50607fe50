"""`FmuEnv`: a plant from an FMU for co-simulation. FMPy and numba are imported only once one is made."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from es_controller.errors import UsageError, install_hint
from es_controller.support.boundary import MistakeError
from es_controller.support.seeds import TEST_SEEDS
from es_controller.tasks.physics.engine import EnginePlant, Steps
from es_controller.tasks.physics.ode import check_step_seconds

if TYPE_CHECKING:
    from es_controller.tasks.physics.fmu_engine import FmuEngine

_TRIED_EPISODES = 3


class FmuEnv(EnginePlant):
    """A `CompiledEnv` whose action sets the `inputs` of `fmu_file`, which then takes a step of `step_seconds`.

    A subclass has `observe`, `reward(state, c, action, rng)`, and perhaps `start` and `measure`. Their `state` has an
    attribute for each key of `outputs` and `starts`, and `state_size` floats of the subclass's own as `own`. `start`
    runs before the FMU is initialised, and may assign to those of `starts`. A constant sets the parameter of its name.
    """

    file_attribute = "fmu_file"
    fmu_file: str
    step_seconds: float
    inputs: ClassVar[Sequence[str]] = ()
    outputs: ClassVar[Mapping[str, str]] = {}
    starts: ClassVar[Mapping[str, str]] = {}

    def __init__(self, **arguments: Any) -> None:
        try:
            from es_controller.tasks.physics import fmu_files
        except ModuleNotFoundError as error:
            raise UsageError(f"An FMU needs the package {error.name}. {install_hint('fmu')}") from None
        self.constants = {fmu_files.as_identifier(name): x for name, x in self.constants.items()}  # type: ignore[misc]
        super().__init__(**arguments)
        self._fmu, self.model_files = fmu_files.read(self.file), [self.file]
        self._wiring = fmu_files.wiring_of(self._fmu, self.inputs, self.outputs, self.starts, self.c._asdict())

    @property
    def flat_size(self) -> int:
        return 1 + len(self._wiring.fields) + int(self.state_size)

    def _new_engine(self) -> "FmuEngine":
        from es_controller.tasks.physics.fmu_engine import FmuEngine

        return FmuEngine(self._fmu, self._wiring, float(self.step_seconds))

    def _steps_of_the_engine(self) -> Steps:
        from es_controller.tasks.physics.fmu_engine import steps_for

        return steps_for(self._wiring, int(self.state_size), self.action_space.shape or ())

    def _check_definition(self) -> None:
        super()._check_definition()
        check_step_seconds(self)
        if (size := math.prod(self.action_space.shape or ())) != len(self._wiring.inputs):
            raise MistakeError(
                f"the action has {size} numbers, but there are {len(self._wiring.inputs)} inputs", type(self)
            )

    def check_physics(self) -> None:
        super().check_physics()
        for episode in range(_TRIED_EPISODES):
            self.reset(seed=TEST_SEEDS + episode)
            if self.engine.is_running:
                return
        raise UsageError(f"{self.file.name} cannot be initialised. {self.engine.last_message}".strip())
