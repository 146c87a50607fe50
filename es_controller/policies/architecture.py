"""Everything about a policy except its numbers."""

from dataclasses import dataclass

from es_controller.errors import UsageError
from es_controller.policies.actions import output_count
from es_controller.policies.nesting import Description
from es_controller.policies.network import layer_shapes
from es_controller.policies.observations import feature_count


@dataclass(frozen=True)
class Architecture:
    observations: Description
    actions: Description
    hidden: tuple[int, ...] = ()
    recurrent: bool = False
    ignored: tuple[int, ...] = ()  # features that the normaliser turns to zero

    def __post_init__(self) -> None:
        if self.recurrent and not self.hidden:
            raise UsageError("A recurrent policy needs a hidden layer: give --hidden a size.")

    @property
    def sizes(self) -> tuple[int, ...]:
        return (feature_count(self.observations), *self.hidden, output_count(self.actions))

    @property
    def parameter_count(self) -> int:
        return sum(outputs * (inputs + 1) for outputs, inputs in layer_shapes(self.sizes, self.recurrent))

    def __str__(self) -> str:
        kind = "recurrent" if self.recurrent else "MLP" if self.hidden else "linear"
        return f"{kind} {'-'.join(map(str, self.sizes))}, {self.parameter_count:,} parameters"
