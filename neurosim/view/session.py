"""One open run, with the state that all its pages share."""

import hashlib
from functools import lru_cache

from neurosim.core import ACTIVATIONS, AGGREGATIONS
from neurosim.core.update_rules import OPTIMIZER_NAMES
from neurosim.debug import Debugger, Interpreter
from neurosim.debug.editor import EditRecord
from neurosim.training import Position, Simulation
from neurosim.view.building import list_hidden_layers
from neurosim.view.frame import FrameBuilder
from neurosim.view.protocol import JsonObject, ViewState
from neurosim.view.scene import Scene
lazy from neurosim.analysis.diagnose import Fix
lazy from neurosim.compiled.background import request_kernel

MAX_PLAY_STEPS = 300  # for a whole run that is played by epoch
MAX_CACHED_SCENES = 8  # one for each tab that draws the links of a different neuron
MAX_EDIT_MARKS = 200
LIVE_OPTIONS = ("rate", "batch", "optimizer", "momentum", "l2", "epochs", "seed")


class Session:
    """Renders the views of one debugger.

    Parameters
    ----------
    interpreter
        Provides the debugger, and executes typed commands.
    title
        The page's heading. The default is the scenario's name.

    Raises
    ------
    InputError
        If the network cannot be laid out, or has no samples.
    """

    def __init__(self, interpreter: Interpreter, title: str | None = None) -> None:
        self.interpreter, self.debugger = interpreter, interpreter.debugger
        self.sim = sim = interpreter.debugger.sim
        self.title = title or (sim.origin.scenario.name if sim.origin else "network")
        self.seek_position: Position | None = None  # where `play` or `seek` last stopped
        self.pinned_expressions: list[str] = []
        self.fixes: list[Fix] = []  # of the latest diagnosis
        self.diagnosed_edits: list[EditRecord] = []
        self._saved_steps: list[object] | None = []  # None: unsaved edits of an earlier session
        self._frame_builder = FrameBuilder(interpreter)
        self._get_cached_scene = lru_cache(MAX_CACHED_SCENES)(
            lambda _wiring, around: Scene(
                sim, self.title, around if around in sim.network else None
            )
        )
        self.get_scene(None)
        first_inputs = sim.data.train.inputs[:1]
        # Load the compiled engine now if it is cached, so that no later step waits for it.
        if not any(neuron.is_custom for neuron in sim.network) and request_kernel():
            sim.forward(first_inputs, engine="compiled")

    @property
    def has_unsaved_edits(self) -> bool:
        """Whether the edits differ from those of the last saved or downloaded file."""
        return self._list_edit_keys() != self._saved_steps

    def mark_saved(self) -> None:
        """Record that a file has the edits up to the current position."""
        self._saved_steps = [edit[:2] for edit in self.debugger.edits if edit.is_applied]

    def create_successor(self, sim: Simulation, keeps_edits: bool) -> Session:
        """Return a session for `sim`, a variant of this run, with the same title and notation."""
        notation, digits = self.interpreter.notation, self.interpreter.digits
        session = Session(Interpreter(Debugger(sim), notation=notation, digits=digits), self.title)
        session._saved_steps = None if keeps_edits else []
        return session

    def get_scene(self, around: str | None) -> Scene:
        """Return the scene of the current structure, or of the neighbours of neuron `around`."""
        return self._get_cached_scene(self.sim.network.wiring, around)

    def compute_revision(self) -> str:
        """Return a digest of the state that all pages share, whoever has changed it."""
        debugger, table = self.debugger, self.sim.network.parameters
        row = debugger.selected_row
        state = (
            id(self),
            self.sim.position,
            len(self.sim.events),
            debugger.edits,
            len(debugger.error_history),
            self.seek_position,
            [breakpoint_.number for breakpoint_ in debugger.breakpoints],
            list(debugger.displays),
            self.interpreter.notation,
            self.pinned_expressions,
            row and (row.row.title, row.row.inputs.tobytes()),
        )
        data = repr(state).encode() + table.values.tobytes() + bytes(table.frozen)
        return hashlib.sha256(data).hexdigest()

    def hide_sample_events(self) -> None:
        """Show the state between samples, unless a breakpoint or divergence stopped the run."""
        if self.debugger.last_stop.reason not in ("breakpoint", "diverged"):
            self.seek_position = self.debugger.position

    def render_view(self, view: ViewState, is_running: bool = False) -> JsonObject:
        """Return the frame, and also the scene unless `view` already has it."""
        builder, scene = self._frame_builder, self.get_scene(view.around)
        if self.seek_position != self.debugger.position:
            self.seek_position = None
        has_finished = self.debugger.last_stop.reason == "finished"
        hide_events = is_running or has_finished or self.seek_position is not None
        frame = builder.build_frame(scene, hide_events) | self._collect_edit_state()
        frame["explanation"] = builder.build_explanation(view.selection, hide_events, view.width)
        frame["waiting_message"] = builder.format_waiting_message(view.selection, hide_events)
        reply = {"frame": frame | {"stop": "moving"} if is_running else frame}
        if view.scene != scene.key:
            reply["scene"] = scene.to_json_data() | self._collect_editable_structure()
        return reply

    def _list_edit_keys(self) -> list[object]:
        return [edit[:2] for edit in self.debugger.edits]

    def _convert_to_epochs(self, position: Position) -> float:
        return self.sim.schedule.get_sample_index(position) / self.sim.schedule.size

    def _collect_edit_state(self) -> JsonObject:
        debugger = self.debugger
        return {
            "edits": [
                {"progress": self._convert_to_epochs(position), "text": text, "applied": applied}
                for position, text, applied in debugger.edits[-MAX_EDIT_MARKS:]
            ],
            "pinned": list(self.pinned_expressions),
            "is_at_beginning": debugger.position == debugger.beginning,
            "beginning": self._convert_to_epochs(debugger.beginning),
        }

    def _collect_editable_structure(self) -> JsonObject:
        """Return the live part of a scene. A change of the options also creates a new scene."""
        options = self.sim.options
        return {
            "live": True,
            "play_step_count": min(options.epochs, MAX_PLAY_STEPS),
            "options": {key: str(getattr(options, key)) for key in LIVE_OPTIONS},
            "choices": {
                "optimizer": list(OPTIMIZER_NAMES),
                "activation": list(ACTIVATIONS),
                "aggregation": list(AGGREGATIONS),
            },
            "layer_sizes": [len(layer) for layer in list_hidden_layers(self.sim.network)],
        }
