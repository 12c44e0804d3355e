import threading
from itertools import cycle

import pytest

import neurosim
from neurosim import Debugger, InputError, Network, Neuron, Simulation
from neurosim.debug.checkpoints import CheckpointStore
from tests.networks import get_state_bytes, make_linear_network, make_random_simulation

XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [[0], [1], [1], [0]]


def make_xor_simulation(neuron_class=None, **options):
    return Simulation(Network.layered([2, 2, 1]).copy(neuron_class), *XOR, **options)


def test_next_runs_a_phase():
    debugger = Debugger(make_xor_simulation())
    stops = [(debugger.next(), debugger.event)[1] for _ in range(6)]
    assert [(event.phase, event.neuron) for event in stops] == [
        *(("input", None), ("forward", "y1"), ("error", None)),
        *(("backward", "h1"), ("update", "y1"), ("input", None)),
    ]


def test_show_lists_received_and_missing_messages():
    debugger = Debugger(make_xor_simulation())
    debugger.step(2)
    y, h = debugger.show("y1"), debugger.show("h1")
    assert (y.waiting_for, y.activations, y.is_conducting) == (["h2"], {"h1": h.o}, None)
    assert (h.waiting_for, h.deltas) == (["y1"], {})
    debugger.step(4)
    assert debugger.show("h1").deltas == {"y1": debugger.print("delta(y1)")}
    debugger.reverse_step(4)
    assert debugger.show("y1") == y


def test_continue_matches_train_and_can_be_repeated(on_engine):
    debugger, sim = Debugger(make_xor_simulation(epochs=6)), make_xor_simulation(epochs=6)
    for _ in range(2):
        sim.train(6)
        assert debugger.continue_().reason == "finished"
        assert get_state_bytes(debugger.sim) == get_state_bytes(sim)
    assert (
        debugger.position == (12, 4, 11) and debugger.print("delta(h1)") == sim.network["h1"].delta
    )


def test_continue_applies_early_stopping_once(on_engine):
    options = {"epochs": 60, "stop": {"error": make_xor_simulation().train(20).error[-1]}}
    debugger, sim = Debugger(make_xor_simulation(**options)), make_xor_simulation(**options)
    sim.train()
    assert debugger.continue_().reason == "finished"
    assert len(sim.history) < 60 and debugger.finish_reason == sim.stop_reason
    assert get_state_bytes(debugger.sim) == get_state_bytes(sim) and len(debugger.events) == 11
    debugger.continue_()
    assert len(debugger.sim.history) == 60


def test_continue_reports_finished_after_breakpoint_on_last_event():
    debugger = Debugger(make_xor_simulation(epochs=1))
    debugger.break_(condition="sample == 4")
    assert [debugger.continue_().reason for _ in range(2)] == ["breakpoint", "finished"]
    assert debugger.position == (1, 4, 11)


def test_goto_clears_values_of_previous_sample(on_engine):
    debugger, sim = Debugger(make_xor_simulation()), make_xor_simulation()
    sim.train(9)
    debugger.goto(10)
    assert (debugger.position, debugger.event, debugger.print("epoch")) == ((10, 1, 0), None, 10)
    assert debugger.print("target(y1)") == 0 and debugger.show("h1").waiting_for == ["x1", "x2"]
    with pytest.raises(InputError, match="E is not known yet"):
        debugger.print("E")
    debugger.goto(9, 4, 11)  # the same position, as the end of the sample before
    assert debugger.print("delta(h1)") == sim.network["h1"].delta
    debugger.goto(2, 2)
    assert debugger.print("target(y1)") == 1
    assert len(debugger.error_history) == 9


def test_a_watch_reports_both_values():
    debugger = Debugger(make_xor_simulation())
    debugger.watch("w(x1, h1)")
    before = debugger.print("w(x1, h1)")
    (hit,) = debugger.continue_().hits
    assert debugger.position == (1, 3, 11)  # the first sample in which x1 is not 0
    assert (hit.old, hit.new) == (before, debugger.print("w(x1, h1)"))


def test_an_overflow_stops_at_its_event_and_can_be_undone(on_engine):
    net = make_linear_network([("x", "y", 1.0)], ["y"])
    debugger = Debugger(Simulation(net, [[10]], [[0]], rate=1.0))
    for move in (debugger.continue_, debugger.step, lambda: debugger.goto(500)):
        assert (move().reason, debugger.position) == ("diverged", (78, 1, 3))
    with pytest.raises(InputError, match="go back first"):
        debugger.set("w(x, y)", 0)
    debugger.reverse_step(2)
    debugger.set("w(x, y)", 0)
    assert debugger.continue_().reason == "finished"


def test_an_edit_survives_replay_until_an_earlier_one_discards_it():
    debugger = Debugger(make_xor_simulation())
    debugger.goto(2, 1, 2)
    debugger.set("bias(y1)", "1 + 2")
    debugger.reverse_continue()
    debugger.goto(2, 1, 2)
    assert debugger.print("theta(y1)") == -3
    debugger.reverse_step()
    debugger.freeze("h1")
    debugger.step()
    assert debugger.print("theta(y1)") != -3


def test_external_changes_are_detected():
    debugger = Debugger(sim := make_xor_simulation())
    debugger.step(14)
    sim.network["h1"].threshold = 7.0
    debugger.reverse_step()
    debugger.step()
    assert sim.network["h1"].threshold == 7.0
    sim.train(3)
    assert debugger.reverse_continue().reason == "beginning" and debugger.position == (4, 1, 0)
    sim.network.link("x1", "y1", 0.25)
    debugger.step(20)
    debugger.reverse_step(20)
    assert debugger.print("w(x1, y1)") == 0.25


@pytest.mark.parametrize("seed", range(6))
def test_a_model_saved_in_mid_sample_resumes_there(seed, tmp_path):
    debugger = Debugger(make_random_simulation(seed, batch=2))
    debugger.goto(2, 1, debugger.sim.events_per_sample - 1)
    name = next(n.name for n in debugger.sim.network if n.threshold_parameter is not None)
    debugger.set(f"theta({name})", 0.5)
    debugger.freeze(f"theta({name})")
    debugger.unfreeze(f"theta({name})")
    debugger.save(tmp_path / "model.yaml")
    resumed = Debugger(neurosim.load(tmp_path / "model.yaml"))
    for move in (Debugger.reverse_step, lambda d: d.goto(4)):
        assert resumed.events == debugger.events
        move(resumed), move(debugger)
    assert resumed.events == debugger.events
    with pytest.raises(InputError, match="before this run was opened"):
        resumed.goto(1)


def test_inspection_in_mid_sample_does_not_modify_state(tmp_path):
    debugger, sim = (
        Debugger(make_xor_simulation(momentum=0.5, batch=3)),
        make_xor_simulation(momentum=0.5, batch=3),
    )
    for number in range(1, 23):
        debugger.step()
        debugger.explain(), debugger.explain("h1"), debugger.explain("w(x1, h1)")
        debugger.gradcheck()
        if number == 17:
            debugger.why("y1"), debugger.diagnose(), debugger.plot(tmp_path / "now.svg")
        assert debugger.event == sim.step()
    assert get_state_bytes(debugger.sim) == get_state_bytes(sim)


def test_pause_from_another_thread_stops_continue(on_engine):
    debugger, running = Debugger(make_xor_simulation(epochs=10**8)), threading.Event()
    debugger.progress = lambda sim: running.set()
    thread = threading.Thread(target=debugger.continue_)
    thread.start()
    running.wait()
    assert debugger.pause()
    thread.join()
    assert (debugger.last_stop.reason, len(debugger.events)) == ("paused", 11)
    assert not debugger.pause()


def test_paused_reverse_continue_skips_no_hit(on_engine):
    debugger, pause_requests = Debugger(make_xor_simulation()), cycle([False] * 20 + [True])
    debugger.goto(40)
    debugger.break_("h2", "backward", "epoch <= 9")
    debugger.progress = lambda sim: next(pause_requests)
    assert debugger.reverse_continue().reason == "paused"
    debugger.progress = None
    assert debugger.reverse_continue().hits and debugger.position == (9, 4, 7)


def test_exception_leaves_state_at_end_of_previous_sample():
    calls = iter(range(10**6))

    class Interrupted(Neuron):
        def activate(self, z):
            if next(calls) == 40:
                raise KeyboardInterrupt
            return super().activate(z)

    debugger, sim = Debugger(make_xor_simulation(Interrupted)), make_xor_simulation()
    with pytest.raises(KeyboardInterrupt):
        debugger.continue_()
    sim.advance(13)
    assert get_state_bytes(debugger.sim) == get_state_bytes(sim) and len(debugger.events) == 11


def test_checkpoints_fit_budget_and_are_dense_near_current_position():
    state = make_xor_simulation().checkpoint()
    checkpoints = CheckpointStore(0, state, 0, memory_budget=100 * 9 * 17)
    for number in range(1, 20_000):
        checkpoints.add(number, state, number)
        assert len(checkpoints) <= 100
    replay = [number - checkpoints.find_latest(number)[1] for number in range(20_000)]
    assert 0 in checkpoints and max(replay) < 1500 and max(replay[-100:]) < 100


def test_interrupt_keeps_pending_edits(monkeypatch):
    debugger = Debugger(make_xor_simulation())
    debugger.goto(2, 1, 2)
    debugger.set("theta(y1)", 3)
    debugger.goto(3)
    expected = get_state_bytes(debugger.sim)
    debugger.goto(2, 1, 3)
    errors = [KeyboardInterrupt]

    def activate(neuron, z, original=Neuron.activate):
        if errors:
            raise errors.pop()
        return original(neuron, z)

    monkeypatch.setattr(Neuron, "activate", activate)
    with pytest.raises(KeyboardInterrupt):
        debugger.step()
    debugger.goto(3)
    assert get_state_bytes(debugger.sim) == expected


def test_goto_beyond_epoch_limit_is_refused():
    debugger = Debugger(make_xor_simulation())
    with pytest.raises(InputError, match="exceed the limit of 100,000,000"):
        debugger.goto(10**10)
    assert not debugger.sim.history
