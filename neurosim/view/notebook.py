"""The page as a notebook widget."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from anywidget import AnyWidget

from neurosim.debug import Debugger, Interpreter
from neurosim.view import assets
from neurosim.view.presenter import Presenter
from neurosim.view.protocol import is_pause


class Widget(AnyWidget):
    """A widget that shows `debugger`. Cells may use the debugger while the page is paused."""

    _esm = assets.bundle_module("widget.js")
    _css = assets.bundle_stylesheet()

    def __init__(self, debugger: Debugger, title: str | None) -> None:
        self._presenter = Presenter(Interpreter(debugger), title)
        self._worker = ThreadPoolExecutor(1)  # so that the kernel can receive a pause message
        super().__init__()
        self.on_msg(self._receive_message)

    @property
    def debugger(self) -> Debugger:
        """The debugger that is shown. A fix or a new sample can replace the initial one."""
        assert self._presenter.session is not None
        return self._presenter.session.debugger

    def refresh(self) -> None:
        """Render the current state of the debugger."""
        self.send({"stale": True})

    def close(self) -> None:
        """Stop the active request, end the worker thread and remove the widget's views."""
        if self.comm is not None:  # `__del__` calls this again
            self.on_msg(self._receive_message, remove=True)
            self._presenter.close()
            self._worker.shutdown(cancel_futures=True)
        super().close()

    def _receive_message(self, _widget: AnyWidget, request: Any, _buffers: Any) -> None:
        if is_pause(request):
            self._presenter.handle_message(request, self.send)
        else:
            self.send({"received": True})  # without this, the page reports a dead kernel
            self._worker.submit(self._presenter.handle_message, request, self.send)
