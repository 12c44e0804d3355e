"""The keys of a saved model that hold the update rule's state.

Format 1 has the keys `velocity` and `adam` for two rules. Every other rule is stored in `rule`.
"""

from typing import Annotated, Any

from pydantic import Field

from neurosim.core import UPDATE_RULES
from neurosim.training import StrictModel

Power = Annotated[float, Field(ge=0, le=1)]


class Adam(StrictModel):
    """Adam's state for each parameter."""

    powers: list[Power] = Field(min_length=2, max_length=2)
    mean: list[float]
    square: list[Annotated[float, Field(ge=0)]]


class RuleState(StrictModel):
    """An update rule's state: a list of values for each of its variables."""

    name: str
    powers: list[Power] = Field([])
    variables: dict[str, list[float]]


class RuleSection(StrictModel):
    """The keys of which at most one holds the update rule's state."""

    velocity: list[float] | None = Field(None, description="The last Δw, for momentum.")
    adam: Adam | None = None
    rule: RuleState | None = Field(None, description="The state of any other update rule.")

    def get_rule_state(self) -> tuple[str, RuleState] | None:
        """Return the key that is in use and its content, or None if no state was saved."""
        if self.adam:
            return "adam", _build_state("adam", self.adam.powers, self.adam.mean, self.adam.square)
        if self.velocity is not None:
            return "velocity", _build_state("momentum", [], self.velocity)
        return ("rule", self.rule) if self.rule else None


def _build_state(name: str, powers: list[float], *variables: list[float]) -> RuleState:
    by_name = dict(zip(UPDATE_RULES[name].state_names, variables))
    return RuleState.model_construct(name=name, powers=powers, variables=by_name)


def format_rule_state(
    name: str, powers: list[float], variables: dict[str, list[float]]
) -> dict[str, Any]:
    """Return the keys of a RuleSection for the state of the rule `name`."""
    match name, *variables.values():
        case "adam", mean, square:
            return {"adam": {"powers": powers, "mean": mean, "square": square}}
        case "momentum", velocity:
            return {"velocity": velocity}
    return {"rule": {"name": name, "powers": powers, "variables": variables}} if variables else {}
