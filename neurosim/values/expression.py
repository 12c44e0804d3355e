"""Parse expressions with an allowlist of `ast` nodes, and evaluate them on NumPy arrays."""

import ast
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from neurosim.core import FloatArray, Network
from neurosim.errors import InputError, format_suggestion
from neurosim.values.groups import expand_group
from neurosim.values.numeric_symbols import NUMERIC_SYMBOL, resolve_numeric_symbol
from neurosim.values.quoting import QUOTED, UNQUOTED, resolve_name, unquote_name
from neurosim.values.reference import KINDS, Reference
from neurosim.values.symbols import ERROR_SYMBOLS, LETTERS, SYMBOL, resolve_reference

MAX_EXPRESSION_LENGTH = 2000

_NAME = rf"(?:\s*+{QUOTED}\s*+(?=[,，)）])|{UNQUOTED})"
_KINDS_WITH_NEURONS = "|".join([*(kind for kind, count in KINDS.items() if count), *LETTERS])
_REFERENCE = re.compile(
    rf"\b({_KINDS_WITH_NEURONS})\s*+[(（]({_NAME}(?:[,，]{_NAME})*+[)）])|{SYMBOL}"
)
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {ord("−"): ord("-")}

_OPERATORS: dict[type[ast.AST], np.ufunc] = {
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Not: np.logical_not,
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.remainder,
    ast.Pow: np.power,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_FUNCTIONS: dict[str, np.ufunc] = {"abs": np.absolute, "min": np.minimum, "max": np.maximum}
# They reduce the rows of a group in order, so the result does not depend on the sample count.
_REDUCTIONS: dict[str, Callable[[FloatArray], Any]] = {
    "sum": partial(reduce, np.add),
    "mean": lambda rows: reduce(np.add, rows) / len(rows),
    "min": partial(np.min, axis=0),
    "max": partial(np.max, axis=0),
}


class _Operation(NamedTuple):
    """An instruction that pops `operand_count` values and pushes the result of `function`."""

    function: Callable[..., Any]
    operand_count: int
    # Only for the reduction of a group: its text, and the instruction count of its operand.
    text: str = ""
    length: int = 0


class _GroupReference(NamedTuple):
    """An instruction that pushes an array with a row for each of `members`."""

    reference: Reference  # as written, with the group's name
    members: tuple[Reference, ...]

    def __str__(self) -> str:
        return str(self.reference)


type _Instruction = Reference | _GroupReference | float | _Operation


@dataclass(frozen=True)
class Expression:
    """A parsed arithmetic or logical expression. True is 1.0 and false is 0.0."""

    text: str
    is_condition: bool  # whether the result is a boolean
    program: tuple[_Instruction, ...] = field(repr=False)  # in postfix order

    def __str__(self) -> str:
        return self.text

    @property
    def references(self) -> list[Reference]:
        """The distinct references in the expression, including the members of groups."""
        references: list[Reference] = []
        for instruction in self.program:
            if isinstance(instruction, _GroupReference):
                references += instruction.members
            elif isinstance(instruction, Reference):
                references.append(instruction)
        return list(dict.fromkeys(references))

    @property
    def has_metric(self) -> bool:
        """Whether it has a value only at the end of an epoch."""
        return any(reference.is_metric for reference in self.references)

    @property
    def terms(self) -> list[Expression]:
        """Each reference outside a group, and each reduction of a group, as an expression."""
        return [
            Expression(text, False, self.program[start:end])
            for text, (start, end) in dict(self._find_terms()).items()
        ]

    def bind_neuron(self, name: str) -> Expression:
        """Return the expression in which each reference without a neuron has the neuron `name`."""
        program = (
            i._replace(neurons=(name,)) if isinstance(i, Reference) and i.is_unbound else i
            for i in self.program
        )
        return replace(self, program=tuple(program))

    def _find_terms(self) -> Iterator[tuple[str, tuple[int, int]]]:
        for index, instruction in enumerate(self.program):
            if isinstance(instruction, Reference):
                yield str(instruction), (index, index + 1)
            elif isinstance(instruction, _Operation) and instruction.text:
                yield instruction.text, (index - instruction.length, index + 1)

    def evaluate(self, read: Callable[[Reference], FloatArray]) -> FloatArray:
        """Evaluate the expression for one or more samples.

        Parameters
        ----------
        read
            A function that returns the values of a reference, one for each sample.

        Returns
        -------
        FloatArray
            A value for each sample, or a 0-dimensional array if the expression is constant.
        """
        stack: list[Any] = []
        with np.errstate(all="ignore"):
            for instruction in self.program:
                if isinstance(instruction, _Operation):
                    operands = stack[-instruction.operand_count :]
                    stack[-instruction.operand_count :] = [
                        np.asarray(instruction.function(*operands), np.float64)
                    ]
                elif isinstance(instruction, _GroupReference):
                    stack.append(np.stack(np.broadcast_arrays(*map(read, instruction.members))))
                elif isinstance(instruction, Reference):
                    stack.append(read(instruction))
                else:
                    stack.append(np.asarray(instruction))
        return stack[0]


def parse_expression(text: str, network: Network, *, allow_unbound: bool = False) -> Expression:
    """Parse `text` as an expression over the values of `network`.

    If `allow_unbound`, a value may omit its neuron, which `Expression.bind_neuron` supplies.

    Raises
    ------
    InputError
        If `text` is empty, too long or invalid, or refers to a value that `network` lacks.
    """
    text = text.strip()
    if not text:
        raise InputError("the expression is empty; write one such as E or delta(NEURON)")
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise InputError(
            f"the expression has {len(text):,} characters, "
            f"but the limit is {MAX_EXPRESSION_LENGTH:,} characters"
        )
    parser = _Parser(text, network, allow_unbound)
    try:
        tree = parser.parse_tree()
        group = parser.compile_node(tree)
    except RecursionError, MemoryError:
        raise InputError(f"{text[:40]!r}… is nested too deeply; simplify it") from None
    if group is not None:
        raise InputError(
            f"{group} has {len(group.members):,} values, one for each member of a group",
            f"combine them with mean, min, max or sum, as in mean({group})",
        )
    program = tuple(parser.program)
    is_negation = isinstance(tree, ast.UnaryOp) and isinstance(tree.op, ast.Not)
    return Expression(text, is_negation or isinstance(tree, ast.Compare | ast.BoolOp), program)


def parse_reference(text: str, network: Network) -> Reference:
    """Parse `text` as the name of one value of `network`, such as `w(x, h)`.

    Raises
    ------
    InputError
        If `text` is invalid, or is not exactly one reference.
    """
    match parse_expression(text, network).program:
        case [Reference() as reference] if not reference.is_metric:
            return reference
    raise InputError(f"{text.strip()!r} is not the name of one value, such as w(SOURCE, NEURON)")


class _Parser:
    """Replaces references with placeholders, because `ast` rejects `o(in)` and `w(1st, 2nd)`."""

    def __init__(self, text: str, network: Network, allow_unbound: bool) -> None:
        self.text, self.network = text, network
        self.program: list[_Instruction] = []
        self.references_by_name: dict[str, Reference | _GroupReference] = {
            kind: Reference(kind)
            for kind, count in KINDS.items()
            if not count or (allow_unbound and kind not in ("w", "dw"))
        }
        self.references_by_name |= dict.fromkeys(ERROR_SYMBOLS, Reference("E"))

    def parse_tree(self) -> ast.expr:
        """Return the syntax tree of the text."""
        source = _REFERENCE.sub(self._substitute_placeholder, self.text)
        source = NUMERIC_SYMBOL.sub(self._substitute_numeric_symbol, source).translate(_TO_ASCII)
        if re.search(r"\w\[", source):
            raise self._make_error("put neurons in round brackets, as in delta(h) and w(x, h)")
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(" ".join(source.split()), mode="eval").body
        except SyntaxError, ValueError:
            if re.search(r"(?<![<>=!])=(?!=)", source):
                raise self._make_error("to compare, write ==") from None
            raise self._make_error(
                "check its brackets and operators, and quote a name that holds a bracket or comma"
            ) from None

    def compile_node(self, node: ast.expr) -> _GroupReference | None:
        """Append the instructions for `node`. Return its group, unless it is reduced."""
        function: Callable[..., Any]
        match node:
            case ast.Constant(int(number) | float(number)):
                is_representable = number < 2**1023 or type(number) is float
                self.program.append(float(number) if is_representable else np.inf)
                return None
            case ast.Name(name) if name in self.references_by_name:
                self.program.append(reference := self.references_by_name[name])
                return reference if isinstance(reference, _GroupReference) else None
            case ast.Call(ast.Name(name), [operand], []) if name in _REDUCTIONS:
                start = len(self.program)
                if self.compile_node(operand) is None:
                    raise self._make_error(self._suggest_fix(name))
                text = re.sub(
                    r"\b_\d+", lambda m: str(self.references_by_name[m[0]]), ast.unparse(node)
                )
                self.program.append(
                    _Operation(_REDUCTIONS[name], 1, text, len(self.program) - start)
                )
                return None
            case ast.UnaryOp(op, operand):
                function, operands = self._get_operator(op), [operand]
            case ast.BinOp(left, op, right):
                function, operands = self._get_operator(op), [left, right]
            case ast.BoolOp(op, operands):
                function = partial(_reduce_operands, self._get_operator(op))
            case ast.Compare(left, ops, others):
                function, operands = (
                    partial(_compare_chain, [*map(self._get_operator, ops)]),
                    [left, *others],
                )
            case ast.Call(ast.Name("abs"), [_] as operands, []):
                function = _FUNCTIONS["abs"]
            case ast.Call(ast.Name("min" | "max" as name), [_, _, *_] as operands, []):
                function = partial(_reduce_operands, _FUNCTIONS[name])
            case ast.Name(name) | ast.Call(ast.Name(name)):
                raise self._make_error(self._suggest_fix(name))
            case _:
                raise self._make_error("use values, numbers, arithmetic, comparisons, and, or, not")
        groups = [group for operand in operands if (group := self.compile_node(operand))]
        if len({len(group.members) for group in groups}) > 1:
            sizes = " and ".join(f"{g} has {len(g.members):,} values" for g in groups)
            raise self._make_error(f"{sizes}; reduce each with mean, min, max or sum")
        self.program.append(_Operation(function, len(operands)))
        return groups[0] if groups else None

    def _substitute_placeholder(self, match: re.Match[str]) -> str:
        kind, names, letter, subscripts = match.groups()
        if kind:
            neurons = [unquote_name(name) for name in re.findall(_NAME, names)]
        else:
            neurons = [name.strip() for name in subscripts.split(",")]
        return self._add_placeholder(resolve_reference(kind or letter, neurons, self.network))

    def _substitute_numeric_symbol(self, match: re.Match[str]) -> str:
        if resolve_name(match[0], self.network) in self.network:  # o1 is a neuron, and not o₁
            return match[0]
        return self._add_placeholder(resolve_numeric_symbol(match, self.network))

    def _add_placeholder(self, reference: Reference) -> str:
        if (members := expand_group(reference, self.network)) is None:
            reference.validate(self.network)
        name = f"_{len(self.references_by_name)}"
        self.references_by_name[name] = (
            _GroupReference(reference, members) if members else reference
        )
        return f" {name} "

    def _get_operator(self, op: ast.AST) -> np.ufunc:
        if type(op) not in _OPERATORS:
            raise self._make_error("the operators are + - * / // % ** < <= > >= == != and or not")
        return _OPERATORS[type(op)]

    def _suggest_fix(self, name: str) -> str:
        if name == "abs":
            return "abs takes one value in brackets"
        if name in _REDUCTIONS:
            alternative = ", or two or more values" if name in _FUNCTIONS else ""
            return f"{name} takes the values of a group, as in {name}(o(hidden)){alternative}"
        if name in self.references_by_name:
            return "a value is followed by a bracket; put an operator between them"
        if resolve_name(name, self.network) in self.network:
            return f"{name} is a neuron; name one of its values, such as {Reference('o', (name,))}"
        if name in KINDS or (name in LETTERS and not name.isascii()):
            return f"{name} needs its neurons in brackets, each in quotes if it holds a bracket"
        return f"{name!r} names no value; {format_suggestion(name, [*KINDS, 'abs', *_REDUCTIONS])}"

    def _make_error(self, fix: str) -> InputError:
        return InputError(f"cannot read {self.text!r}: {fix}")


def _reduce_operands(function: np.ufunc, *operands: FloatArray) -> Any:
    return reduce(function, operands)


def _compare_chain(comparisons: list[np.ufunc], *operands: FloatArray) -> Any:
    """Evaluate a chained comparison: `a < b < c` is `a < b and b < c`."""
    pairs = zip(comparisons, operands, operands[1:])
    return reduce(np.logical_and, (compare(left, right) for compare, left, right in pairs))
