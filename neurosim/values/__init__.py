"""The expression language of breakpoint conditions, `print`, `set`, `expect` and answer sheets.

reference = parse_reference("w(x, h)", network)       # Reference("w", ("x", "h"))
reference.get_first_available_event(network)          # the event that computes the value
values = SampleValues(network, sim.finish_sample())
values.evaluate(reference)
values.evaluate(parse_expression("abs(delta(h)) < 1e-3", network))    # 1.0 or 0.0
"""

from neurosim.values.expression import Expression, parse_expression, parse_reference
from neurosim.values.groups import find_group_members
from neurosim.values.providers import SampleValues, ValueProvider
from neurosim.values.quoting import quote_name, resolve_name, unquote_name
from neurosim.values.recorded import RecordedValues, RecordingColumns
from neurosim.values.reference import KINDS, Reference

__all__ = [
    "KINDS",
    "Expression",
    "RecordedValues",
    "RecordingColumns",
    "Reference",
    "SampleValues",
    "ValueProvider",
    "find_group_members",
    "parse_expression",
    "parse_reference",
    "quote_name",
    "resolve_name",
    "unquote_name",
]
