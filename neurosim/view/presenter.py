"""Execution of a page's requests. A reply contains a frame, or the start screen's catalog."""

import logging
import re
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from time import perf_counter
from typing import Annotated, Any

from pydantic import Field, ValidationError, validate_call

from neurosim.debug import Debugger, Interpreter
from neurosim.debug.console.commands import SECTIONS
from neurosim.errors import InputError, NeurosimError
from neurosim.explain import DEFAULT_DIGITS
from neurosim.schema_errors import describe_errors, validate_model
from neurosim.training import Simulation
from neurosim.view import catalog
from neurosim.view.actions import EDIT_ACTIONS, FRAME_INTERVAL, UNSAVED_EDITS_QUESTION, Actions
from neurosim.view.data_table import MAX_INPUT_COLUMNS
from neurosim.view.protocol import JsonObject, Request, is_pause, serialize_arrays
from neurosim.view.session import Session

type Send = Callable[[JsonObject], None]
type ColumnCount = Annotated[int, Field(ge=1, le=MAX_INPUT_COLUMNS)]

EDIT_COMMAND = re.compile(rf"\s*({'|'.join(command.name for command in SECTIONS['Editing'])})\b")


class Presenter:
    """Handles requests from any thread. An action is a `_do_` method, or one of `Actions`.

    Parameters
    ----------
    interpreter
        Provides the debugger, and executes typed commands. With None, no run is open.
    title
        The page's heading. The default is the scenario's name.
    notation, digits
        The format of the formulas if there is no `interpreter`.
    """

    def __init__(
        self,
        interpreter: Interpreter | None,
        title: str | None = None,
        notation: str = "bias",
        digits: int = DEFAULT_DIGITS,
    ) -> None:
        self.session = Session(interpreter, title) if interpreter else None
        self._notation, self._digits = notation, digits
        self._upload_directories = ExitStack()
        self._request_lock = Lock()
        self._latest_id: str | None = None
        self._status: JsonObject = {"revision": self._compute_revision()}
        self._is_closed = False

    @property
    def title(self) -> str:
        """The heading of the open run, or of the start screen."""
        return self.session.title if self.session else "start"

    @property
    def has_quit(self) -> bool:
        """Whether the `quit` command has been executed."""
        return self.session is not None and self.session.interpreter.has_quit

    def pause(self) -> None:
        """Interrupt the active request."""
        if self.session:
            self.session.debugger.pause()

    def close(self) -> None:
        """Ignore further requests, and wait until the active request has ended."""
        self._is_closed = True
        self.pause()
        while not self._request_lock.acquire(timeout=FRAME_INTERVAL):
            self.pause()
        self._request_lock.release()
        self._upload_directories.close()

    def get_status(self) -> JsonObject:
        """Return the latest `revision`, without waiting for the active request.

        While training runs, the result also has the latest `frame` and its `scene_key`.
        """
        return self._status

    def handle_message(self, message: Any, send: Send) -> None:
        """Execute a request, or interrupt one.

        Parameters
        ----------
        message
            The JSON value of a `Request`, or `{"pause": id}`. A pause is handled without the
            request lock, and has no reply.
        send
            Called with each intermediate frame, and then with a reply in which `done` is true.
        """
        if is_pause(message):
            if message["pause"] == self._latest_id:  # ignores a pause for an earlier request
                self.pause()
            return
        try:
            request = validate_model(Request, message)
        except InputError as error:
            send({"done": True, "error": f"invalid request: {error}"})
            return
        with self._request_lock:
            if self._is_closed:
                return
            self._latest_id = request.id
            is_outdated = request.view.revision not in (None, self._compute_revision())
            reply = _catch_errors(lambda: self._run_action(request, is_outdated, send))
            if session := self.session:
                reply = _catch_errors(lambda: session.render_view(request.view)) | reply
            elif request.action == "refresh":
                reply |= self._do_list_examples()
            self._status = {"revision": self._compute_revision()}
            reply |= self._status | {"outdated": is_outdated}
        send(serialize_arrays(reply | {"id": request.id, "done": True, "closed": self.has_quit}))

    def _compute_revision(self) -> str:
        return self.session.compute_revision() if self.session else "start"

    def _run_action(self, request: Request, is_outdated: bool, send: Send) -> JsonObject:
        if action := getattr(self, f"_do_{request.action}", None):
            return action(*request.arguments) or {}
        if not hasattr(Actions, f"do_{request.action}"):
            raise InputError(f"there is no action {request.action!r}")
        if (session := self.session) is None:
            raise InputError("no run is open", "choose one on the start screen")
        debugger = session.debugger
        if is_outdated and _is_edit(request):
            epoch, sample, _ = debugger.position
            raise InputError(
                "nothing was changed: another tab or cell has changed the run, which is at "
                f"epoch {epoch:,}, sample {sample:,}",
                "check the values, then try again",
            )
        previous_progress = debugger.progress
        debugger.progress = self._make_frame_sender(session, request, send)
        try:
            result = getattr(Actions(session), f"do_{request.action}")(*request.arguments)
        finally:
            debugger.progress = previous_progress
        if isinstance(result, Session):
            self.session, result = result, None
        return result or {}

    def _make_frame_sender(
        self, session: Session, request: Request, send: Send
    ) -> Callable[[Simulation], None]:
        """Return a progress callback that spends at most 20% of the time on sending frames."""
        next_frame_time = perf_counter() + 2 * FRAME_INTERVAL

        def send_frame(_: Simulation) -> None:
            nonlocal next_frame_time
            if (start_time := perf_counter()) > next_frame_time:
                reply = serialize_arrays(session.render_view(request.view, is_running=True))
                scene = session.get_scene(request.view.around)
                self._status = self._status | {"frame": reply["frame"], "scene_key": scene.key}
                send(reply | {"id": request.id})
                duration = perf_counter() - start_time
                next_frame_time = perf_counter() + max(2 * FRAME_INTERVAL, 4 * duration)

        return send_frame

    def _open_run(self, load: Callable[[], Simulation], is_confirmed: bool) -> JsonObject:
        """Replace the session. It is kept if `load` fails, or until the user confirms its loss."""
        if session := self.session:
            if session.has_unsaved_edits and not is_confirmed:
                return {"question": UNSAVED_EDITS_QUESTION}
            self._notation, self._digits = session.interpreter.notation, session.interpreter.digits
        sim = load()
        self.session = Session(
            Interpreter(Debugger(sim), notation=self._notation, digits=self._digits)
        )
        return {"notes": [*(sim.origin.notes if sim.origin else ()), *sim.notes]}

    # The actions that need no open run.

    @validate_call
    def _do_refresh(self) -> None:
        """Change nothing; the reply has the frame."""

    @validate_call
    def _do_list_examples(self) -> JsonObject:
        return {"catalog": catalog.build_catalog()}

    @validate_call
    def _do_get_thumbnail(self, name: str) -> JsonObject:
        return {"thumbnail": catalog.build_thumbnail(name)}

    @validate_call
    def _do_open_example(self, name: str, is_confirmed: bool = False) -> JsonObject:
        return self._open_run(lambda: catalog.load_example(name), is_confirmed)

    @validate_call
    def _do_open_empty(
        self, input_count: ColumnCount, output_count: ColumnCount, is_confirmed: bool = False
    ) -> JsonObject:
        return self._open_run(
            lambda: catalog.create_empty_network(input_count, output_count), is_confirmed
        )

    @validate_call
    def _do_open_upload(self, files: dict[str, str], is_confirmed: bool = False) -> JsonObject:
        # The directory outlives the request, because a saved model reads its table on first use.
        directory = self._upload_directories.enter_context(TemporaryDirectory(prefix="neurosim-"))
        return self._open_run(
            lambda: catalog.load_upload(files, Path(directory).resolve()), is_confirmed
        )


def _is_edit(request: Request) -> bool:
    """Return whether `request` edits or saves the model."""
    if request.action == "command":
        return any(EDIT_COMMAND.match(str(line)) for line in request.arguments)
    return request.action in EDIT_ACTIONS


def _catch_errors(function: Callable[[], JsonObject]) -> JsonObject:
    """Return the result of `function`, or its exception as an `error` reply."""
    try:
        return function()
    except NeurosimError as error:
        return {"error": str(error)}
    except ValidationError as error:  # raised by `validate_call`
        details = error.errors()[0]
        return {"error": f"invalid argument: {describe_errors([details], repr(details['input']))}"}
    except Exception as error:  # usually raised by a custom neuron
        logging.getLogger("neurosim").exception("the page's request failed")
        return {"error": f"{type(error).__name__}: {error}"}
