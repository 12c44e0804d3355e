"""The debugger: breakpoints, inspection and reverse execution.

debugger = Debugger(sim)                         # a method for each command; it prints nothing
debugger.break_("h1", "backward", "abs(delta(h1)) < 1e-6")
stop = debugger.continue_()                      # stop.reason, stop.hits
debugger.position, debugger.event, debugger.events, debugger.print("w(x1, h1)")
debugger.reverse_step()

interpreter = Interpreter(debugger)              # the same commands, as text
text = interpreter.execute("why h1")             # raises InputError

Read in this order: timeline, execution, breakpoint_evaluator, editor, inspector, debugger.
`console` is the text UI.
"""

from neurosim.debug.breakpoints import Breakpoint, Hit, Stop
from neurosim.debug.console.formatter import StateFormatter
from neurosim.debug.console.interpreter import Interpreter
from neurosim.debug.debugger import Debugger
from neurosim.debug.editor import EditRecord
from neurosim.debug.neuron_state import NeuronState

__all__ = [
    "Breakpoint",
    "Debugger",
    "EditRecord",
    "Hit",
    "Interpreter",
    "NeuronState",
    "StateFormatter",
    "Stop",
]
