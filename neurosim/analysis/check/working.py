"""The right working of one value, from the events of the scheduler."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from operator import attrgetter

import numpy as np

from neurosim.analysis.check.calculation import Batch, Calculation, State, Task
from neurosim.core import Event, EventOrder, Neuron, Optimizer, OptimizerState, Scheduler
from neurosim.explain import Explainer, Explanation, Notation, Section
from neurosim.explain.formula import Equation, Quantity, formula
from neurosim.values import Reference

_NOTATION_BY_KIND = dict.fromkeys(["net", "theta", "dtheta"], "threshold")
_NOTATION_BY_KIND |= dict.fromkeys(["z", "bias", "dbias", "grad_bias"], "bias")


def explain_value(
    task: Task,
    batch: Batch,
    start: OptimizerState,
    reference: Reference,
    notation: str,
    row: int = -1,
) -> Explanation:
    """Return the equations that compute `reference` in the sample at `row` of `batch`.

    `start` is the state before `batch`. A total over the batch is shown for its last sample.
    """
    network, notation = task.sim.network, _NOTATION_BY_KIND.get(reference.kind, notation)
    is_total = reference.is_parameter_gradient or reference.kind == "E"
    heading = "The right working" + ", with δ = −∂E/∂z" * task.opposite_delta
    if is_total and batch.inputs.shape[1] > 1:
        heading = "The last sample's term of the sum"
    with _run_sample(task, batch, start, reference, row) as events:
        explainer = Explainer(network, events, task.sim.options, notation)
        if reference.is_parameter_gradient or reference.is_parameter or reference.is_change:
            *source, target = reference.neurons
            sections = explainer.parameter(source[0] if source else None, target).sections
            equations = [
                e for s in sections if (s.heading == "Update") != is_total for e in s.equations
            ]
        else:
            if reference.is_output_gradient:  # the neuron's last section is its backward pass
                section = [*explainer.neuron(reference.neurons[0]).sections][-1]
            else:
                section, *_ = explainer.event(events[-1]).sections
            named = [e for e in section.equations if e.name == reference]
            equations = named or list(section.equations)
    sections = [Section(heading, "", equations)]
    if task.has_penalty and (terms := [*_explain_penalty(task, start, reference, notation)]):
        sections.append(Section("The penalty, which is added to it", "", terms))
    return Explanation("", sections)


@contextmanager
def _run_sample(
    task: Task, batch: Batch, start: OptimizerState, reference: Reference, row: int
) -> Iterator[list[Event]]:
    """Yield the events that `reference` needs, and then restore the network.

    It is the caller's own network, because a large one takes longer to copy than to run.
    """
    network, order = task.sim.network, EventOrder(task.sim.network)
    is_update = reference.is_parameter or reference.is_change
    event_count = reference.get_first_available_event(network) or order.error
    if task.is_batch and is_update:  # start from the gradient sums of the other samples
        x, y, masks = (array[:, :-1] for array in batch[1:4])
        others = Batch(batch.epoch, x, y, masks, 1, None)
        state = Calculation(task, others, State.from_optimizer_state(start)).get_next_state()
        start = state.to_optimizer_state(start)
    optimizer, scheduler = (
        Optimizer(network.parameters, task.config),
        Scheduler(network, task.sim.loss),
    )
    original = optimizer.get_state()
    sample_states = list(map(attrgetter(*Neuron.SAMPLE_STATE), network))
    try:
        optimizer.set_state(start)
        optimizer.set_rate(task.sim.options.get_rate(batch.epoch))
        inputs, targets, scales = (a[:, row].tolist() for a in batch[1:4])
        events = scheduler.train_sample(inputs, targets, optimizer, None, scales)
        if not is_update:
            yield list(islice(events, event_count))
            return
        passes = list(islice(events, order.phases["backward"][-1]))
        size = batch.update_divisor and batch.update_divisor * batch.divisor
        optimizer.begin_update(size, network.wiring.shared_use_counts)
        targets = dict.fromkeys(target for _, target in reference.get_uses(network))
        yield passes + [network[name].update(optimizer) for name in targets]
    finally:
        optimizer.set_state(original)
        for neuron, values in zip(network, sample_states):
            for name, value in zip(Neuron.SAMPLE_STATE, values):
                setattr(neuron, name, value)


def _explain_penalty(
    task: Task, start: OptimizerState, reference: Reference, notation: str
) -> Iterator[Equation]:
    """Yield the equation of each penalty's term in the value of `reference`."""
    network, h = task.sim.network, task.config.hyperparameters
    if reference.kind == "grad" and reference.is_parameter_gradient:
        (source, target), value = (
            reference.neurons,
            start.values[reference.get_parameter(network).index],
        )
        w = Notation(notation, network).make_parameter(source, target, value)
        factors = w, Quantity(formula(t"sign({w._replace(value=None)})"), float(np.sign(value)))
    elif reference.kind == "E" and task.is_batch:
        weights = np.frombuffer(start.values)[task.topology.is_weight]
        factors = (
            Quantity(["½·Σω²"], float(weights @ weights) / 2),
            Quantity(["Σ|ω|"], abs(weights).sum()),
        )
    else:
        return
    for coefficient, factor in zip((Quantity(["λ"], h.l2), Quantity(["λ₁"], h.l1)), factors):
        if coefficient.value:
            term = formula(t"{coefficient}·{factor}")
            yield Equation(Quantity(term, coefficient.value * (factor.value or 0)), numeric=[term])
