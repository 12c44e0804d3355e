"""After any commands, a Debugger has the state that stepping from the start gives."""

import random

import numpy as np
import pytest

from neurosim import Debugger, InputError
from neurosim.values import Reference, SampleValues, parse_expression
from tests.networks import get_state_bytes, make_random_simulation

EPOCHS = 8
COMMANDS = ["step", "back", "finish", "continue", "reverse", "goto", "edit", "break", "delete"]


class ReferenceDebugger:
    """A reference implementation: no checkpoint, no compiled engine, one event at a time."""

    def __init__(self, seed, **options):
        self.create_simulation = lambda: make_random_simulation(
            seed, max_width=3, max_sample_count=5, **options
        )
        sim = self.create_simulation()
        self.event_count, self.size = sim.events_per_sample, sim.schedule.size
        self.now, self.edits, self.breakpoints = 0, [], []

    def replay_until(self, end):
        """Return the Simulation after `end` events or a divergence, its hits and its tick."""
        sim, hits = self.create_simulation(), {}
        self.apply_edits(sim, 0)
        watched = self.read_watches(sim, 0)
        for tick in range(1, end + 1):
            event = sim.step()
            if sim.divergence:
                return sim, hits, tick
            is_sample_end = tick % self.event_count == 0
            now = self.read_watches(sim, tick) if is_sample_end else {}
            for number, neuron, phase, text, is_watch in self.breakpoints:
                if is_watch:
                    holds = is_sample_end and watched[number] not in (None, now[number])
                else:
                    is_selected = neuron in (None, event.neuron) and phase in (None, event.phase)
                    holds = (is_selected if neuron or phase else is_sample_end) and self.read_value(
                        sim, tick, text
                    )
                if holds:
                    hits.setdefault(tick, []).append(number)
            self.apply_edits(sim, tick)
            watched = self.read_watches(sim, tick) if is_sample_end else watched
        return sim, hits, end

    def apply_edits(self, sim, tick):
        for edit_tick, reference, field, value in self.edits:
            if edit_tick == tick:
                setattr(reference.get_parameter(sim.network), field, value)

    def read_value(self, sim, tick, text):
        position = sim.schedule.get_position(max(tick - 1, 0) // self.event_count)
        targets = sim.data.train.targets[sim.schedule.get_row_index(position)].tolist()
        values = SampleValues(sim.network, sim.events, *position[:2], targets)
        try:
            return values.evaluate(parse_expression(text or "1", sim.network))
        except InputError:
            return None

    def read_watches(self, sim, tick):
        return {b[0]: self.read_value(sim, tick, b[3]) for b in self.breakpoints if b[4]}

    def move_to(self, end, uses_breakpoints=True):
        """Move towards a tick, and return the breakpoints that stopped it."""
        end = max(end, 0)
        _, hits, reached = self.replay_until(max(end, self.now))
        if end >= self.now:
            self.now = min([reached, *(t for t in hits if uses_breakpoints and t > self.now)])
        else:
            self.now = max([end, *(t for t in hits if uses_breakpoints and t < self.now)])
        return hits.get(self.now, []) if uses_breakpoints else []


def choose_parameter(rng, net):
    links = [Reference("w", link) for link in net.graph.edges]
    thresholds = [Reference("theta", (n.name,)) for n in net if n.threshold_parameter is not None]
    return rng.choice(links + thresholds) if links + thresholds else None


def make_condition(rng, debugger):
    """Return a neuron and a mostly false condition, so that samples run in bulk."""
    net = debugger.sim.network
    neuron = rng.choice([n.name for n in net if not n.is_input])
    output, epoch_condition = rng.choice(net.outputs), f"epoch >= {rng.randint(1, EPOCHS)}"
    choices = [
        f"{rng.choice(['net', 'z', 'o', 'delta'])}({neuron}) > 0 and {epoch_condition}",
        f"o({rng.choice(net.inputs)}) > 1 and {epoch_condition}",
        f"p({output}) > target({output}) and {epoch_condition}",
        f"E * 1e6 % 10 < 1 and sample == {rng.randint(1, debugger.sim.schedule.size)}",
    ]
    if parameter := choose_parameter(rng, net):
        kinds = ["w", "dw", "grad"] if parameter.kind == "w" else ["theta", "bias", "dtheta"]
        choices += [f"{parameter._replace(kind=kind)} * 1e6 % 10 < 0.7" for kind in kinds]
        value = float(np.nan_to_num(debugger.print(str(parameter))))  # `inf` is not a literal
        choices.append(f"abs({parameter} - {value!r}) > 0.02")
    return neuron, rng.choice(choices)


def run_random_command(rng, debugger, reference_debugger):
    event_count, now, net = (
        reference_debugger.event_count,
        reference_debugger.now,
        debugger.sim.network,
    )
    run = EPOCHS * reference_debugger.size * event_count
    count = rng.choice([1, 2, event_count, rng.randint(1, run // 2)])
    command = rng.choice([*COMMANDS, "continue"])
    if command == "edit":
        if (parameter := choose_parameter(rng, net)) is None or debugger.sim.divergence:
            return
        field, value = rng.choice([("value", rng.uniform(-1, 1)), ("frozen", rng.random() < 0.5)])
        if getattr(parameter.get_parameter(net), field) != value:
            (debugger.set if field == "value" else debugger.freeze)(str(parameter), value)
            reference_debugger.edits = [edit for edit in reference_debugger.edits if edit[0] <= now]
            reference_debugger.edits.append((now, parameter, field, value))
    elif command == "break":
        add_breakpoint(rng, debugger, reference_debugger)
    elif command == "delete" and reference_debugger.breakpoints:
        debugger.delete(reference_debugger.breakpoints.pop(0)[0])
    elif command == "goto":
        epoch, sample = rng.randint(1, EPOCHS), rng.randint(1, reference_debugger.size)
        event = rng.choice([0, rng.randint(0, event_count)])
        debugger.goto(epoch, sample, event)
        reference_debugger.move_to(
            ((epoch - 1) * reference_debugger.size + sample - 1) * event_count + event,
            uses_breakpoints=False,
        )
    elif command != "delete" and (now < run or command in ("back", "reverse")):
        move, end = {
            "step": (lambda: debugger.step(count), now + count),
            "back": (lambda: debugger.reverse_step(count), now - count),
            "finish": (debugger.finish, now + event_count - now % event_count),
            "continue": (debugger.continue_, run),
            "reverse": (debugger.reverse_continue, 0),
        }[command]
        assert [hit.breakpoint.number for hit in move().hits] == reference_debugger.move_to(end)


def add_breakpoint(rng, debugger, reference_debugger):
    neuron, text = make_condition(rng, debugger)
    neuron, phase = rng.choice([None, neuron]), rng.choice([None, "forward", "backward", "update"])
    if rng.random() < 0.3:
        reference_debugger.breakpoints.append((debugger.watch(text).number, None, None, text, True))
        return
    text = None if neuron and rng.random() < 0.15 else text
    try:
        number = debugger.break_(neuron, phase, text).number
    except InputError as error:
        assert "is not known at" in str(error)
    else:
        reference_debugger.breakpoints.append((number, neuron, phase, text, False))


@pytest.mark.parametrize("seed", range(14))
def test_random_commands_find_the_state_that_stepping_gives(seed, on_engine):
    rng = random.Random(seed)
    options = {"epochs": EPOCHS} | ({"rate": 1e30} if seed % 7 == 0 else {})
    reference_debugger = ReferenceDebugger(seed, **options)
    debugger = Debugger(reference_debugger.create_simulation(), memory=rng.choice([0, 3000, 2**20]))
    add_breakpoint(rng, debugger, reference_debugger)
    for _ in range(25):
        run_random_command(rng, debugger, reference_debugger)
        expected, _, _ = reference_debugger.replay_until(reference_debugger.now)
        if not debugger.position.event:  # `goto` clears the previous sample
            expected.restore(expected.checkpoint())
        assert repr(get_state_bytes(debugger.sim)) == repr(get_state_bytes(expected))
        assert repr(debugger.events) == repr(expected.events)
