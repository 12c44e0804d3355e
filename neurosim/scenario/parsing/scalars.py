"""Convert between YAML scalars and values. A number keeps its source text."""

import math
import re
from typing import Any

_NUMBER = re.compile(
    r"[-+]?(?:(?P<integer>[0-9]{1,30})|(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
)
_KEYWORDS: dict[str, Any] = {
    **dict.fromkeys(["", "~", "null"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
    **{".inf": math.inf, "-.inf": -math.inf, ".nan": math.nan},
}
_NON_FINITE_TEXTS = {"inf": ".inf", "-inf": "-.inf", "nan": ".nan"}


class SourceFloat(float):
    """A float whose source text differs from its `repr`, such as `0.50` or `1e-3`."""

    text: str


class SourceInt(int):
    """An integer whose source text differs from its `repr`, such as `007` or `+1`."""

    text: str


def get_source_text(value: Any) -> str:
    """Return the text of a scalar as it was written, including trailing zeros."""
    if isinstance(value, SourceFloat | SourceInt):
        return value.text
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    return _NON_FINITE_TEXTS.get(str(value), str(value)) if isinstance(value, float) else str(value)


def parse_scalar(text: str) -> Any:
    """Return the value of an unquoted scalar: a number, a boolean, None or `text` itself."""
    if "." in text:  # the fast path for a saved model, whose floats are written by `repr`
        try:
            if repr(value := float(text)) == text:
                return value
        except ValueError:
            pass
    ascii_text = text.replace("−", "-").replace("–", "-")  # typeset minus signs
    match = _NUMBER.fullmatch(ascii_text)
    if not match:
        return _KEYWORDS.get(text, text)
    number = int(ascii_text) if match["integer"] else float(ascii_text)
    if repr(number) == text:
        return number
    source_number = SourceInt(number) if match["integer"] else SourceFloat(number)
    source_number.text = text
    return source_number
