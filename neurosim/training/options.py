"""The training options: the `training` section of a scenario, and the keywords of `Simulation`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from neurosim.core import LOSSES, Hyperparameters, OptimizerConfig
from neurosim.core.update_rules import OPTIMIZER_NAMES, select_update_rule
from neurosim.errors import InputError
from neurosim.schema_errors import validate_model
from neurosim.training.rate_schedule import compute_rates, parse_rate

Count = Annotated[int, Field(ge=1)]
if TYPE_CHECKING:
    LossName = str
    OptimizerName = str
else:  # the choices are the tables' keys, which a type checker cannot evaluate
    LossName, OptimizerName = Literal[*LOSSES], Literal[*OPTIMIZER_NAMES]

MAX_EPOCHS = 100_000_000  # the history holds two float64 values per epoch


def validate_epoch_limit(epoch_count: int) -> None:
    """Raise InputError if a run of `epoch_count` epochs in total exceeds MAX_EPOCHS."""
    if epoch_count > MAX_EPOCHS:
        raise InputError(
            f"{epoch_count:,} epochs in total exceed the limit of {MAX_EPOCHS:,}; use fewer epochs"
        )


class StrictModel(BaseModel):
    """A part of a scenario: unknown keys are errors, and no value is coerced."""

    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
    )


class Stop(StrictModel):
    """Reasons to end training before its last epoch."""

    error: float | None = Field(
        default=None, ge=0, description="Stop once an epoch's summed error is below this."
    )
    patience: Count | None = Field(
        default=None, description="Stop after this many epochs without a new lowest error."
    )
    monitor: Literal["train", "test"] = Field(
        default="train", description="Whose error `patience` follows."
    )
    restore_best: bool = Field(
        default=True,
        description="When `patience` stops training, restore the weights of the best epoch.",
    )


class Options(StrictModel):
    """How the network learns."""

    rate: Annotated[float, Field(ge=0)] | str = Field(
        default=0.5, description="The learning rate η: a number, or an expression of `epoch`."
    )
    epochs: int = Field(default=1000, ge=0, description="Passes through the training samples.")
    seed: int = Field(
        default=0, ge=0, lt=2**63, description="Fixes initial weights, split and shuffle."
    )
    batch: Count | Literal["all"] = Field(
        default=1, description="Samples for each move of the weights."
    )
    average: bool = Field(
        default=False, description="Divide a batch's summed gradient by its size."
    )
    shuffle: bool = Field(
        default=False, description="Meet the samples in a new order in each epoch."
    )
    loss: LossName = Field(default="half_squared", description="The error E of one sample.")
    optimizer: OptimizerName = Field(default="sgd", description="The update rule.")
    momentum: float = Field(
        default=0.0, ge=0, lt=1, description="The share of the last Δw that sgd keeps."
    )
    l2: float = Field(default=0.0, ge=0, description="Weight decay. Thresholds do not decay.")
    l1: float = Field(default=0.0, ge=0, description="The L1 penalty. Thresholds have none.")
    clip: float | None = Field(default=None, gt=0, description="Limit each gradient to ±clip.")
    stop: Stop = Field(default_factory=Stop, description="Reasons to end early.")

    @field_validator("rate")
    @classmethod
    def _validate_rate(cls, rate: float | str) -> float | str:
        if isinstance(rate, str):
            parse_rate(rate)
        return rate

    @field_validator("momentum")
    @classmethod
    def _validate_momentum(cls, momentum: float, info: ValidationInfo) -> float:
        select_update_rule(info.data.get("optimizer", "sgd"), momentum)
        return momentum

    def __setattr__(self, name: str, value: Any) -> None:
        raise InputError(f"options are read-only; call sim.set_options({name}={value!r})")

    def get_rate(self, epoch: int) -> float:
        """Return the learning rate of `epoch`, or raise InputError if it is not valid."""
        return (
            compute_rates(self.rate, epoch, 1).item() if isinstance(self.rate, str) else self.rate
        )

    @property
    def optimizer_config(self) -> OptimizerConfig:
        """The options that the Optimizer reads, with the first epoch's rate."""
        rule = select_update_rule(self.optimizer, self.momentum)
        l2, decay = (0.0, self.l2) if rule.decouples_decay else (self.l2, 0.0)
        hyperparameters = Hyperparameters(
            self.get_rate(1), self.momentum, l2, self.l1, self.clip or 0.0, decay
        )
        return OptimizerConfig(rule, hyperparameters, self.average)

    @classmethod
    def from_keywords(cls, **keywords: Any) -> Options:
        """Return the options that `keywords` specify. Raises InputError if one is invalid."""
        return validate_model(cls, _convert_numpy_scalars(keywords))


def _convert_numpy_scalars(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _convert_numpy_scalars(item) for key, item in value.items()}
    return value.item() if isinstance(value, np.generic) else value
