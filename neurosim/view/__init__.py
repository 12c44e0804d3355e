"""The debugger as a web page: live in a browser, in a notebook, or recorded in one file.

    serve(Debugger(sim))                          # until Ctrl-C
    widget(Debugger(sim))                         # as a notebook cell's value
    Path("lesson.html").write_text(lesson(sim, title="XOR"), encoding="utf-8")

The JavaScript in static/ only renders. It receives a scene (the static structure) and frames (the
state at one position) from a Presenter or from a recording. Read scene, frame, presenter, page.js.
"""

from importlib.util import find_spec

from neurosim.debug import Debugger
from neurosim.errors import NeurosimError
from neurosim.training import Simulation
from neurosim.view.lesson_recorder import lesson
from neurosim.view.server import serve
lazy from neurosim.view.notebook import Widget

__all__ = ["lesson", "serve", "widget"]


def widget(subject: Debugger | Simulation, *, title: str | None = None) -> Widget:
    """Return the page as a notebook widget.

    Parameters
    ----------
    subject
        The debugger to show, or a simulation to create one for.
    title
        The page's heading. The default is the scenario's name.

    Returns
    -------
    Widget
        Call its `refresh()` after a cell has changed the debugger.

    Raises
    ------
    NeurosimError
        If anywidget is not installed.
    """
    if find_spec("anywidget") is None:
        raise NeurosimError("the widget needs anywidget; install it with: pip install anywidget")
    return Widget(subject if isinstance(subject, Debugger) else Debugger(subject), title)
