"""The `state` section of a saved model: the position and state of its training."""

from array import array
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from neurosim.core import Parameter
from neurosim.data import Encoding
from neurosim.errors import InputError
from neurosim.scenario.persistence.history_section import HistorySection, format_history
from neurosim.scenario.persistence.holdout import record_trained_rows
from neurosim.scenario.persistence.rule_section import RuleSection, format_rule_state
from neurosim.training import (
    BestEpoch,
    Checkpoint,
    JournalEntry,
    Position,
    SetFrozen,
    SetValue,
    Simulation,
    StrictModel,
)
from neurosim.training.options import Count

Index = Annotated[int, Field(ge=0)]


class Setting(StrictModel):
    """A parameter after so many events of the unfinished sample; 0 is its start."""

    event: Index
    parameter: Index
    value: float
    frozen: bool


class Best(StrictModel):
    """The parameter values at the end of the epoch with the lowest monitored error."""

    epoch: Count
    values: list[float]


class State(RuleSection, HistorySection):
    """Where a saved model stopped. Lists go by parameter, in the order of the updates."""

    sample: Count = Field(1, description="The next sample of the epoch after the last in `error`.")
    event: Index = Field(0, description="How many events of that sample are done.")
    settings: list[Setting] = Field([], description="What is needed to replay those events.")
    epoch_error: float = Field(0.0, description="The error of the unfinished epoch so far.")
    split_seed: Index | None = Field(None, description="The seed that chose the test rows.")
    fingerprints: dict[str, str] = Field({}, description="Of data.file and data.test.")
    trained_rows: str | None = Field(
        None, description="Base64 digests of the rows trained on, which are never test rows."
    )
    encoding: Encoding | None = Field(None, description="How columns become neurons.")
    sums: list[float] | None = Field(None, description="Σδ·x of the unfinished batch.")
    best: Best | None = None


def format_state_section(sim: Simulation) -> dict[str, Any]:
    """Return the `state` section for `sim`, whose network is saved with its current values."""
    checkpoint = sim.checkpoint()
    position, epoch_error, history, optimizer_state, _, best, *_ = checkpoint
    order = sim.network.wiring.parameter_order

    def reorder(values: array[float]) -> list[float]:
        return np.array(values)[order].tolist()

    state: dict[str, Any] = {"sample": position.sample}
    if position.event:
        state |= {"event": position.event, "settings": _format_settings(sim, checkpoint)}
    if epoch_error:
        state["epoch_error"] = min(epoch_error, np.finfo(float).max.item())
    state |= format_history(history, sim.options.stop.patience)
    if best and len(best.values) == len(optimizer_state.values):
        state["best"] = {"epoch": best.epoch, "values": reorder(best.values)}
    if any(optimizer_state.sums):
        state["sums"] = reorder(optimizer_state.sums)
    variables = {name: reorder(values) for name, values in optimizer_state.variables.items()}
    state |= format_rule_state(optimizer_state.rule_name, list(optimizer_state.powers), variables)
    return state | _format_split(sim)


def _format_settings(sim: Simulation, checkpoint: Checkpoint) -> list[dict[str, Any]]:
    """Return the initial state of each parameter that this sample changed, then its edits."""
    start, values = checkpoint.optimizer_state, sim.network.parameters.values
    ranks = {index: k for k, index in enumerate(sim.network.wiring.parameter_order.tolist())}
    frozen, edits = bytearray(start.frozen), []
    for position, edit, _ in checkpoint.edits:
        if isinstance(edit, SetFrozen):
            frozen[edit.parameter] = edit.frozen
        edits.append((position.event, edit.parameter, edit.value, frozen[edit.parameter]))
    edited = {index for _, index, _, _ in edits}
    changed = [index for index in ranks if index in edited or start.values[index] != values[index]]
    initial = [(0, index, start.values[index], start.frozen[index]) for index in changed]
    return [
        {"event": event, "parameter": ranks[index], "value": value, "frozen": bool(is_frozen)}
        for event, index, value, is_frozen in initial + edits
    ]


def _format_split(sim: Simulation) -> dict[str, Any]:
    """Return the keys that record which rows of a table `sim` was trained on."""
    if not sim.origin or not sim.encoding:
        return {}
    saved: State | None = sim.origin.scenario.spec.state
    trained_rows = saved.trained_rows if saved else None
    if has_data(sim):
        trained_rows = record_trained_rows(trained_rows, sim.data)
    return {} if trained_rows is None else {"trained_rows": trained_rows}


def restore_state_section(sim: Simulation, state: State) -> None:
    """Restore `state` in a new Simulation of the saved network.

    Raises
    ------
    InputError
        If `state` does not fit the network.
    """
    table, order = sim.network.parameters, sim.network.wiring.parameter_order
    if state.event >= sim.events_per_sample or any(
        s.parameter >= len(order) for s in state.settings
    ):
        raise InputError(
            "the unfinished sample does not fit the network; remove event and settings"
        )

    def to_table_order(key: str, values: list[float] | None) -> array[float]:
        if values is None:
            return array("d")
        if len(values) != len(order):
            raise InputError(
                f"{key} has {len(values)} values, but the network has {len(order)} parameters; "
                f"remove {key}, or undo the change to the network"
            )
        table_values = np.zeros(len(table))
        table_values[order] = values
        return array("d", table_values.tobytes())

    optimizer_state = sim.checkpoint().optimizer_state._replace(
        sums=to_table_order("sums", state.sums)
    )
    rule = sim.options.optimizer_config.rule
    key, saved = state.get_rule_state() or ("", None)
    if saved and saved.name == rule.name:  # the state of another rule has another meaning
        if (tuple(saved.variables), len(saved.powers)) != (rule.state_names, len(rule.decay_rates)):
            raise InputError(
                f"{key} must have the variables {list(rule.state_names)} and "
                f"{len(rule.decay_rates)} powers; remove {key} to restart {rule.name}"
            )
        variables = {name: to_table_order(key, values) for name, values in saved.variables.items()}
        optimizer_state = optimizer_state._replace(variables=variables, powers=tuple(saved.powers))
    history = state.build_history()
    position = Position(len(history) + 1, state.sample)
    best = (
        BestEpoch(state.best.epoch, to_table_order("best", state.best.values))
        if state.best
        else None
    )
    start = Checkpoint(position, state.epoch_error, history, optimizer_state, best=best)
    sim.restore(start)
    if state.event and has_data(sim):
        _replay_sample(sim, start, state)


def has_data(sim: Simulation) -> bool:
    """Return whether the data of `sim` loads. A model without data can still predict."""
    try:
        return sim.data is not None
    except InputError:
        return False


def _replay_sample(sim: Simulation, start: Checkpoint, state: State) -> None:
    table, order = sim.network.parameters, sim.network.wiring.parameter_order
    saved = start.optimizer_state
    edits: list[JournalEntry[SetValue | SetFrozen]] = []
    values, frozen = saved.values[:], bytearray(saved.frozen)
    indices = [int(order[setting.parameter]) for setting in state.settings]
    for index, setting in zip(indices, state.settings):
        if setting.event:
            position = start.position._replace(event=setting.event)
            edits.append(JournalEntry(position, SetFrozen(index, setting.frozen, setting.value)))
            edits.append(JournalEntry(position, SetValue(index, setting.value)))
        else:
            values[index], frozen[index] = setting.value, setting.frozen
    sim.restore(
        start._replace(
            position=start.position._replace(event=state.event),
            optimizer_state=saved._replace(values=values, frozen=bytes(frozen)),
            edits=tuple(edits),
        )
    )
    # The network section takes precedence, because the user may have changed a number in it.
    for index in indices:
        parameter = Parameter(table, index, None)
        parameter.value, parameter.frozen = saved.values[index], bool(saved.frozen[index])
