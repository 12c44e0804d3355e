"""The data structures that represent an explanation, independent of the output format.

A formula is built once. Each Quantity in it has a symbol and a value, so the same formula is
rendered both with symbols and with the values substituted.
"""

from collections.abc import Callable, Iterable, Sequence
from heapq import nlargest
from string.templatelib import Template
from typing import Literal, NamedTuple

from neurosim.core import FloatArray
from neurosim.core.numbering import NumericSubscript
from neurosim.values import Reference

type LinkKey = tuple[str | None, str]  # source and target; the source of a threshold is None


class Symbol(NamedTuple):
    """A letter with neuron names as its subscripts. Typeset output prefers `numbers`."""

    letter: str
    neurons: tuple[str, ...]
    numbers: NumericSubscript | None = None


class TextAtom(NamedTuple):
    """Plain text inside a formula, which renderers escape."""

    text: str


class Quantity(NamedTuple):
    """A symbol and its value. If `value` is None, the symbol is always rendered."""

    symbol: Formula
    value: float | None = None


class Matrix(NamedTuple):
    """A symbol and its two-dimensional value, of which `max_size` rows and columns are shown."""

    symbol: Formula
    values: FloatArray
    max_size: int | None = None


class Term(NamedTuple):
    """The part of a formula that belongs to one link."""

    formula: Formula
    link: LinkKey


class Compound(NamedTuple):
    """An operation that is typeset in two dimensions, such as a fraction."""

    kind: Literal["fraction", "derivative", "exponential", "root", "layer"]
    operands: tuple[Formula, ...]


# A str is mathematical notation, such as operators and brackets. It never contains user text.
type Atom = str | Symbol | TextAtom | Quantity | Matrix | Term | Compound
type Formula = list[Atom]
PLUS, DOT = " + ", " · "  # the operators at which a long line may be wrapped


class Equation(NamedTuple):
    """`left` = each of `symbolic` = each of `numeric` with its values = the value of `left`."""

    left: Quantity
    symbolic: Sequence[Formula] = ()
    numeric: Sequence[Formula] = ()
    note: str = ""
    name: Reference | None = None  # identifies `left` in the expression language
    link: LinkKey | None = None
    relation: str = "="  # or an assignment operator
    matrix: Matrix | None = None  # the value of `left`, if it is not a number


class Section(NamedTuple):
    """The equations of one event or of one topic."""

    heading: str  # shared by the sections of a phase
    title: str
    equations: Sequence[Equation]
    note: str = ""


class Explanation(NamedTuple):
    """A titled sequence of sections, which is the input of every renderer."""

    title: str
    sections: Iterable[Section]  # supports repeated iteration
    note: str = ""
    position: tuple[int, int] | None = None  # the epoch and sample, if it covers a whole sample


def formula(template: Template) -> Formula:
    """Convert a template string, such as `t"{o}·(1 − {o})"`, to a formula.

    An interpolated atom or formula is inserted unchanged. An interpolated str or float is
    formatted as in an f-string, and becomes part of the adjacent notation.
    """
    atoms: Formula = []
    text = template.strings[0]
    for field, next_text in zip(template.interpolations, template.strings[1:]):
        if isinstance(value := field.value, str | float):
            text += format(value, field.format_spec) + next_text
        else:
            atoms += [text, *value] if isinstance(value, list) else [text, value]
            text = next_text
    return [atom for atom in (*atoms, text) if atom != ""]


def build_equation(
    left: Quantity, right: Formula, note: str = "", name: Reference | None = None
) -> Equation:
    """Return the equation that shows `right` with symbols, then with values, then the result."""
    return Equation(left, [right], [right], note, name)


def make_quantity(letter: str, value: float | None, *neurons: str) -> Quantity:
    """Return the quantity `letter` with `value`, subscripted by `neurons`."""
    return Quantity([Symbol(letter, neurons)], value)


def make_fraction(numerator: Formula, denominator: Formula) -> Compound:
    """Return `numerator` / `denominator`."""
    return Compound("fraction", (numerator, denominator))


def make_exponential(exponent: Atom) -> Compound:
    """Return e^`exponent`."""
    return Compound("exponential", ([exponent],))


def make_derivative(function: Quantity, variable: Quantity, value: float | None) -> Quantity:
    """Return the quantity ∂`function`/∂`variable` with `value`."""
    return Quantity([Compound("derivative", (function.symbol, variable.symbol))], value)


def negate_value(value: float | None) -> float | None:
    """Return −`value`, or None if `value` is None."""
    return None if value is None else -value


def join_formulas(separator: str, parts: Iterable[Formula]) -> Formula:
    """Concatenate the non-empty `parts`, with `separator` between them."""
    return [atom for part in parts if part for atom in (separator, *part)][1:]


def parenthesize_sum(terms: Formula) -> Formula:
    """Return `terms` in parentheses if it is a sum, and otherwise unchanged."""
    return ["(", *terms, ")"] if PLUS in terms else terms


def select_largest_indices(values: Sequence[float], limit: int | None) -> Sequence[int]:
    """Return the ascending indices of the `limit` values with the largest magnitudes.

    All indices are returned if `limit` is None, or if only one value would be omitted.
    """
    indices = range(len(values))
    if limit is None or len(values) <= limit + 1:
        return indices
    return sorted(nlargest(limit, indices, key=lambda k: abs(values[k])))


def build_sum(
    values: Sequence[float], build_term: Callable[[int], Formula], limit: int | None
) -> Formula:
    """Return the sum of `build_term(k)` for the `limit` largest `values[k]`, plus a remainder."""
    selected = select_largest_indices(values, limit)
    terms = [build_term(k) for k in selected]
    if omitted := sorted(set(range(len(values))).difference(selected)):
        label = TextAtom(f"({len(omitted):,} smaller terms)")
        terms.append([Quantity([label], sum(values[k] for k in omitted))])
    return join_formulas(PLUS, terms)


def describe_omitted(count: int, plural_noun: str) -> str:
    """Return the note that `count` items are omitted, or "" if `count` is 0."""
    return f"{count:,} smaller {plural_noun} are left out" if count else ""
