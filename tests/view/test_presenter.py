"""The presenter's replies, tested without a browser."""

import base64
import json
import random
import threading
from queue import Queue

import numpy as np
import pytest

import neurosim
from neurosim import Debugger, Network, Neuron, Simulation
from neurosim.debug import Interpreter
from neurosim.view import widget
from neurosim.view.presenter import Presenter
from tests.networks import get_state_bytes


def send_request(presenter, action, *arguments, **view):
    replies = []
    request = {"id": "1", "action": action, "arguments": list(arguments), "view": view}
    presenter.handle_message(request, replies.append)
    return json.loads(json.dumps(replies[-1], allow_nan=False))


def decode_array(serialized):
    return np.frombuffer(base64.b64decode(serialized["bytes"]), serialized["dtype"])


def create_presenter(sim):
    return Presenter(Interpreter(Debugger(sim)))


@pytest.mark.parametrize("name", ["xor-shortcut", "iris", "sine", "binary-addition"])
def test_selections_do_not_modify_the_simulation(name):
    sim, expected, rng = neurosim.load(name), neurosim.load(name), random.Random(0)
    presenter, names = create_presenter(sim), sim.network.wiring.names
    links = list(sim.network.graph.edges)
    for _ in range(25):
        source, target = rng.choice(links)
        selection = {"kind": rng.choice(["neuron", "why", "link"]), "neuron": target}
        view = {"selection": selection | {"source": source}, "around": rng.choice([None, *names])}
        send_request(presenter, "notation", rng.choice(["bias", "threshold"]))
        assert "error" not in send_request(presenter, "move", rng.choice(["step", "next"]), **view)
    while expected.position != sim.position:
        expected.step()
    assert get_state_bytes(sim) == get_state_bytes(expected)


def test_playing_by_epoch_matches_uninterrupted_training():
    sim, expected = (neurosim.load("iris").copy(epochs=5) for _ in range(2))
    presenter = create_presenter(sim)
    while (frame := send_request(presenter, "play", "epoch")["frame"])["stop"] != "finished":
        assert frame["phase"] is None
    history = expected.train()
    assert get_state_bytes(sim) == get_state_bytes(expected)
    assert decode_array(frame["curve"]["train"]) == pytest.approx(
        history.error / len(sim.data.train)
    )


def test_the_scene_is_sent_again_only_after_rewiring():
    sim = neurosim.load("xor")
    presenter = create_presenter(sim)
    key = send_request(presenter, "refresh")["scene"]["key"]
    assert "scene" not in send_request(presenter, "refresh", scene=key)
    sim.network.link("x1", "y1", 0.25)
    reply = send_request(presenter, "refresh", scene=key)
    assert len(reply["scene"]["routes"]) == 7
    assert 0.25 in decode_array(reply["frame"]["weights"])


def test_exception_in_a_custom_neuron_is_reported():
    class Faulty(Neuron):
        def compute_delta(self, deltas, weights):
            raise ZeroDivisionError("mine")

    sim = Simulation(Network.layered([2, 1]).copy(Faulty), [[0, 1], [1, 0]], [[0], [1]])
    reply = send_request(create_presenter(sim), "move", "finish")
    assert reply["error"] == "ZeroDivisionError: mine"
    assert reply["frame"]["boundary"]["classes"] == ["y1 = 0", "y1 = 1"]


def test_widget_replies_from_its_worker_thread():
    pytest.importorskip("anywidget")
    page_widget, replies = widget(neurosim.load("mazur")), Queue()
    page_widget.send = replies.put
    page_widget._handle_custom_msg({"id": "1", "action": "move", "arguments": ["next"]}, [])
    assert replies.get(timeout=30) == {"received": True}
    assert replies.get(timeout=30)["frame"]["phase"] == "input"
    assert page_widget.debugger.position == (1, 1, 1)


def test_widget_close_interrupts_the_run_and_ends_the_worker_thread():
    pytest.importorskip("anywidget")
    threads = set(threading.enumerate())
    page_widget, replies = widget(neurosim.load("xor").copy(epochs=10**7, stop={})), Queue()
    page_widget.send = lambda reply: "frame" in reply and replies.put(reply)
    for request_id in "12":
        request = {"id": request_id, "action": "move", "arguments": ["continue"]}
        page_widget._handle_custom_msg(request, [])
    assert replies.get(timeout=30)["frame"]["stop"] == "moving"
    page_widget.close()
    page_widget.close()
    assert set(threading.enumerate()) <= threads
    assert len(page_widget.debugger.sim.history) < 10**7


@pytest.mark.parametrize(
    "edit",
    [
        ("set", "x1", "h1", "3"),
        ("freeze", "x1", "h1", True),
        ("command", " set w(x1, h1) = 3"),
        ("command", "freeze h1"),
        ("command", "save model.yaml"),
    ],
)
@pytest.mark.parametrize("changed_by", ["tab", "cell"])
def test_edit_from_an_outdated_view_is_rejected(edit, changed_by, tmp_path):
    debugger = Debugger(neurosim.load("xor"))
    presenter = Presenter(Interpreter(debugger))
    revision = send_request(presenter, "seek", 20)["revision"]
    if changed_by == "tab":
        send_request(presenter, "seek", 0)
    else:
        debugger.goto(1)
    reply = send_request(presenter, *edit, revision=revision)
    assert "nothing was changed" in reply["error"]
    assert len(debugger.error_history) == 20 and not list(tmp_path.iterdir())
    assert "error" not in send_request(presenter, *edit, revision=reply["revision"])


def test_scenes_of_different_tabs_stay_cached():
    presenter = create_presenter(neurosim.load("xor"))
    keys = {
        name: send_request(presenter, "refresh", around=name)["scene"]["key"]
        for name in (None, "h1")
    }
    for name, key in keys.items():
        assert "scene" not in send_request(presenter, "refresh", around=name, scene=key)


def test_sequence_and_step_accuracy_are_each_named():
    sim = neurosim.load("binary-addition")
    score = sim.evaluate()
    scores = dict(send_request(create_presenter(sim), "refresh")["frame"]["scores"])
    assert scores["sequences"] == f"{score.accuracy:.1%}"
    assert scores["steps"] == f"{score.step_accuracy:.1%}"
