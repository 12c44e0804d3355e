"""Write plain data as YAML that every YAML 1.1 or 1.2 parser reads the same way."""

import re
from collections.abc import Callable, Collection, Mapping
from io import StringIO
from typing import Any

import yaml

from neurosim.scenario.parsing.scalars import SourceInt, get_source_text

# A superset of the plain scalars that YAML 1.1, YAML 1.2 or `resolve` does not read as a string.
_NEEDS_QUOTES = re.compile(
    r"|[~=.]|<<|null|y|n|yes|no|on|off|true|false|[-+]?\.(inf|nan)|[-+−–.]*[0-9_].*", re.IGNORECASE
)
_PORTABLE_FLOAT = re.compile(r"-?[0-9]+\.[0-9]+(e[-+][0-9]+)?|-?\.inf|\.nan")


def dump_yaml(document: Any) -> str:
    """Return YAML text that parses to `document` exactly, including every bit of a float."""
    stream = StringIO()
    emit = yaml.CBaseDumper(stream, allow_unicode=True, width=100).emit
    emit(yaml.StreamStartEvent())
    emit(yaml.DocumentStartEvent())
    _emit_value(emit, document, depth=0, is_flow=False)
    emit(yaml.DocumentEndEvent())
    emit(yaml.StreamEndEvent())
    return stream.getvalue()


def _emit_value(emit: Callable[[yaml.Event], None], value: Any, depth: int, is_flow: bool) -> None:
    """Emit the events of `value`. Lists of scalars and small nested mappings use flow style."""
    if isinstance(value, float):  # first, because a model consists of them
        emit(yaml.ScalarEvent(None, None, (True, False), _format_float(value)))
    elif isinstance(value, Mapping):
        is_flow = is_flow or (depth > 2 and _is_record(value))
        emit(yaml.MappingStartEvent(None, None, True, flow_style=is_flow))
        for key, item in value.items():
            emit(_make_string_event(str(key)))
            _emit_value(emit, item, depth + 1, is_flow)
        emit(yaml.MappingEndEvent())
    elif isinstance(value, list | tuple):
        is_flow = is_flow or _is_flat(value)
        emit(yaml.SequenceStartEvent(None, None, True, flow_style=is_flow))
        for item in value:
            _emit_value(emit, item, depth + 1, is_flow)
        emit(yaml.SequenceEndEvent())
    elif isinstance(value, str):
        emit(_make_string_event(str(value)))
    else:
        # YAML 1.1 would read the source text `010` as octal.
        is_blank = value is None and not is_flow and depth > 0
        text = get_source_text(int(value) if isinstance(value, SourceInt) else value)
        emit(yaml.ScalarEvent(None, None, (True, False), "" if is_blank else text))


def _make_string_event(text: str) -> yaml.ScalarEvent:
    # Only double quotes escape U+0085 and U+2028, which are line breaks in YAML 1.1 but not in 1.2.
    style = None if text.isprintable() else '"'
    return yaml.ScalarEvent(
        None, None, (not _NEEDS_QUOTES.fullmatch(text), True), text, style=style
    )


def _format_float(value: float) -> str:
    """Format a float. YAML 1.1 would read `1e-05` as a string."""
    if type(value) is float and "." in (text := repr(value)):  # then any exponent has a sign
        return text
    if _PORTABLE_FLOAT.fullmatch(text := get_source_text(value)):
        return text
    return re.sub(r"^(-?[0-9]+)e", r"\1.0e", get_source_text(float(value)))


def _is_flat(items: Collection[Any]) -> bool:
    return not any(issubclass(kind, Mapping | list | tuple) for kind in set(map(type, items)))


def _is_record(mapping: Mapping[str, Any]) -> bool:
    return len(mapping) <= 6 and all(
        str(key).isidentifier() and _is_short(item) for key, item in mapping.items()
    )


def _is_short(item: Any) -> bool:
    if isinstance(item, Mapping):
        return _is_flat(item.values())
    return not isinstance(item, list | tuple) or (len(item) <= 16 and _is_flat(item))
