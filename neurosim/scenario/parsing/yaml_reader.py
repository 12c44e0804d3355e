"""Parse YAML into plain data, using libyaml's events.

The only types are mappings, lists, strings, numbers, booleans and null. Keys are always strings,
`1e-3` is a number, and `no` and `on` are strings. A duplicate key is an error. Tags are rejected,
so a file cannot construct objects.
"""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import yaml

from neurosim.errors import InputError
from neurosim.scenario import limits
from neurosim.scenario.parsing.scalars import parse_scalar
from neurosim.schema_errors import KeyPath

# Characters that come with pasted text. libyaml reports them lines later, without naming them.
_PASTE_ERRORS = {
    re.compile("```"): "a code fence is not YAML; remove both",
    re.compile(r"([ -]*|[^#]*:)\xa0"): "a no-break space; type a plain one",
    re.compile("[^#:]*："): "a full-width colon; write `:` for `：`, and a space after it",
}
_FULL_WIDTH_PUNCTUATION = "：，［］｛｝"
# Valid in a JSON string, but rejected by libyaml or read as a line break. The first alternative
# consumes an escaped backslash.
_JSON_ONLY = re.compile(
    r"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|[\x7f-\x9f\u2028\u2029\ufffe\uffff]"
)


@dataclass(slots=True)
class _OpenCollection:
    """A mapping or list whose end event has not been read yet."""

    content: Any
    anchor: str | None = None
    start_value_count: int = 0
    is_flow: bool = False
    key: str | None = None
    key_line: int = 0
    key_prefix: str = ""


class YamlReader:
    """A single-pass parser, which runs on construction.

    Parameters
    ----------
    text
        The YAML or JSON text.
    name
        The source name with which error messages start.
    tracked_paths
        The paths whose line numbers are recorded.

    Attributes
    ----------
    document
        The parsed data.
    duplicate_keys
        The line number and the text of each key that a mapping repeats.
    lines
        The line number of each of `tracked_paths` that exists.

    Raises
    ------
    InputError
        If `text` has a syntax error or exceeds a limit.
    """

    def __init__(self, text: str, name: str, tracked_paths: Collection[KeyPath] = ()) -> None:
        self.name, self.tracked_paths = name, tracked_paths
        self.duplicate_keys: list[tuple[int, str]] = []
        self.lines: dict[KeyPath, int] = {}
        self._stack = [_OpenCollection([])]
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._value_count = self._aliased_count = 0
        event = None
        try:
            for event in iter(yaml.CBaseLoader(_convert_json_escapes(text)).get_event, None):
                self._handle_event(event)
        except yaml.MarkedYAMLError as error:
            raise self._translate_syntax_error(error, text, event) from None
        except yaml.YAMLError, UnicodeError:
            raise InputError(
                f"{name} contains control characters, so it is not YAML text"
            ) from None
        self.document = self._stack[0].content[0] if self._stack[0].content else None

    def _handle_event(self, event: Any) -> None:
        event_type, parent = type(event), self._stack[-1]
        if event_type is yaml.ScalarEvent and not event.tag:  # first, as the most frequent
            self._handle_scalar(event)
        elif event_type is yaml.MappingEndEvent or event_type is yaml.SequenceEndEvent:
            self._stack.pop()
            if parent.key_prefix:
                raise self._make_error(
                    event, f"{parent.key_prefix[:-2]!r} lacks its closing bracket"
                )
            if parent.anchor:
                self._anchors[parent.anchor] = (
                    parent.content,
                    self._value_count - parent.start_value_count,
                )
        elif event_type is yaml.AliasEvent:
            self._add_value(self._resolve_alias(event), event)
        elif event_type is yaml.DocumentStartEvent and parent.content:
            raise self._make_error(event, "a second document starts here; keep one to a file")
        elif not isinstance(event, yaml.NodeEvent):
            return
        elif event.tag:  # type: ignore[attr-defined]
            raise self._make_error(event, f"tags such as {event.tag!r} are not read; remove it")  # type: ignore[attr-defined]
        else:
            self._start_collection({} if event_type is yaml.MappingStartEvent else [], event)

    def _handle_scalar(self, event: Any) -> None:
        parent, text = self._stack[-1], event.value
        if parent.key is None and type(parent.content) is dict:
            parent.key, parent.key_prefix = parent.key_prefix + text, ""
            parent.key_line = event.start_mark.line + 1
        elif not text and parent.is_flow and parent.key and _has_unclosed_parenthesis(parent.key):
            # YAML cuts `{w(a, b): 1}` at the comma; the next key is the rest of this one.
            parent.key, parent.key_prefix = None, f"{parent.key}, "
        else:
            value = text if event.style else parse_scalar(text)
            if event.anchor:
                self._anchors[event.anchor] = value, 1
            self._add_value(value, event)

    def _start_collection(self, content: Any, event: Any) -> None:
        if len(self._stack) > limits.MAX_NESTING_DEPTH:
            raise self._make_error(
                event, f"nested more than {limits.MAX_NESTING_DEPTH} deep, which is the limit"
            )
        self._add_value(content, event)
        self._stack.append(
            _OpenCollection(content, event.anchor, self._value_count - 1, bool(event.flow_style))
        )

    def _resolve_alias(self, alias: Any) -> Any:
        if alias.anchor not in self._anchors:
            raise self._make_error(
                alias, f"*{alias.anchor} needs a complete &{alias.anchor} above it"
            )
        value, size = self._anchors[alias.anchor]
        self._value_count += size
        self._aliased_count += size
        if self._aliased_count > limits.MAX_ALIASED_VALUES:
            limit = f"{limits.MAX_ALIASED_VALUES:,}"
            raise self._make_error(
                alias, f"aliases repeat more than {limit} values, which is the limit"
            )
        return value

    def _add_value(self, value: Any, event: Any) -> None:
        parent = self._stack[-1]
        self._value_count += 1
        if type(parent.content) is list:
            parent.content.append(value)
            if self.tracked_paths:
                self._record_line(len(parent.content) - 1, event.start_mark.line + 1)
            return
        if parent.key is None:
            raise self._make_error(
                event, "a key must be plain text, not a list, a mapping or an alias"
            )
        if parent.key in parent.content:
            del parent.content[parent.key]  # `_get_last_key` relies on the insertion order
            self.duplicate_keys.append((parent.key_line, parent.key))
        parent.content[parent.key] = value
        if self.tracked_paths:
            self._record_line(parent.key, parent.key_line)
        parent.key = None

    def _record_line(self, last_step: str | int, line: int) -> None:
        parent_path = (_get_last_key(level.content) for level in self._stack[1:-1])
        if len(self._stack) > 1 and (path := (*parent_path, last_step)) in self.tracked_paths:
            self.lines[path] = line

    def _make_error(self, event: Any, message: str) -> InputError:
        return InputError(f"{self.name}, line {event.start_mark.line + 1}: {message}")

    def _translate_syntax_error(
        self, error: yaml.MarkedYAMLError, text: str, last_event: Any
    ) -> InputError:
        mark, start = error.problem_mark, error.context_mark
        line = min(mark.line if mark else 0, text.rstrip().count("\n"))
        lines = text.split("\n", line + 1)[: line + 1]
        if paste_error := find_paste_error(lines, self.name):
            return paste_error
        context = f" {error.context} from line {start.line + 1}" if start else ""
        message = f"{error.problem}{context}"
        fix = "check the indentation, brackets and quotes, and put a space after each colon"
        # libyaml detects a key without a colon only on a later line.
        key_mark = start if error.context == "while scanning a simple key" else None
        if key_mark := key_mark or self._find_key_without_colon(last_event, lines):
            line, message = min(key_mark.line, line), "could not find expected ':'"
            fix = "write `key: value`, with a space after the colon"
        elif "escape" in message:
            fix = "write the character itself, or put text with a backslash in single quotes"
        excerpt = lines[line][:100].rstrip()
        if "\t" in excerpt:
            fix = "indent with spaces, not tabs"
        return InputError(f"{self.name}, line {line + 1}: {message}; {fix}\n  {excerpt!r}")

    def _find_key_without_colon(self, event: Any, lines: list[str]) -> Any:
        """Return the start mark of `event` if it is a plain scalar where a key is expected.

        Without its colon, the first key of a mapping is parsed as the value of the parent key.
        """
        if type(event) is not yaml.ScalarEvent or event.style or not event.value:
            return None
        parent, mark = self._stack[-1], event.start_mark
        is_sequence_item = type(parent.content) is list and len(self._stack) > 1
        if (
            is_sequence_item
            or parent.key is not None
            or mark is None
            or mark.line >= len(lines) - 1
        ):
            return None
        return None if lines[mark.line][: mark.column].strip() else mark


def find_paste_error(lines: list[str], name: str) -> InputError | None:
    """Return an error for the first of `lines` with a pasted character that YAML cannot parse."""
    for pattern, message in _PASTE_ERRORS.items():
        for number, content in enumerate(lines, 1):
            if pattern.match(content):
                return InputError(f"{name}, line {number}: {message}\n  {content[:100]!r}")
    return None


def suggest_ascii_punctuation(text: str) -> str:
    """Return the fix for full-width punctuation in `text`, or an empty string if it has none."""
    fixes = [f"`{normalize('NFKC', c)}` for `{c}`" for c in _FULL_WIDTH_PUNCTUATION if c in text]
    return f"write {' and '.join(fixes)}" if fixes else ""


def _convert_json_escapes(text: str) -> str:
    """If `text` is JSON, return YAML with the same values and line numbers; else return `text`."""

    def convert_escape(match: re.Match[str]) -> str:
        return "\\U" + format(ord(json.loads(f'"{match[0]}"')), "08x")

    if not re.match(r'\s*[{\["]', text):
        return text
    try:
        json.loads(text)
    except ValueError, RecursionError:
        return text
    return _JSON_ONLY.sub(convert_escape, text)


def _get_last_key(content: Any) -> str | int:
    return len(content) - 1 if type(content) is list else next(reversed(content))


def _has_unclosed_parenthesis(key: str) -> bool:
    return len(key) < 1000 and key.count("(") + key.count("（") > key.count(")") + key.count("）")


def describe_duplicate_key(key: str) -> str:
    """Return the error message for a `key` that occurs twice in one mapping."""
    return f"{key!r} is listed twice; remove or rename one"


def parse_yaml(text: str, name: str) -> Any:
    """Return the plain data in `text`. `get_source_text` recovers the text of a number.

    Raises
    ------
    InputError
        If `text` is invalid or has a duplicate key. The message starts with `name`.
    """
    reader = YamlReader(text, name)
    if reader.duplicate_keys:
        duplicates = reader.duplicate_keys[: limits.MAX_REPORTED_ISSUES]
        raise InputError(
            "\n".join(f"{name}, line {n}: {describe_duplicate_key(key)}" for n, key in duplicates)
        )
    return reader.document
