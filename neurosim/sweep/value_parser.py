"""Parsing and formatting of the values in `--vary` and `--set` arguments."""

import json
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from neurosim.errors import InputError
from neurosim.scenario import parse_value

MAX_RUNS = 100_000
_FULL_WIDTH_COMMA = re.compile(r"""("[^"]*"|'[^']*')|，""")  # group 1 skips quoted text


def parse_vary(texts: Iterable[str]) -> dict[str, list[Any]]:
    """Parse `KEY=V1,V2,…` arguments. The value `1..100` is an inclusive integer range.

    Returns
    -------
    dict
        The list of values for each key.

    Raises
    ------
    InputError
        If an argument is malformed, a key is repeated, or there are more than `MAX_RUNS` values.
    """
    vary: dict[str, list[Any]] = {}
    for text in texts:
        key, _, value_list = (part.strip() for part in text.partition("="))
        if not key or not value_list:
            raise InputError(f"--vary {text}: write KEY=V1,V2, as in training.rate=0.1,0.5")
        if key in vary:
            raise InputError(f"{key} is varied twice; list all its values in one --vary")
        try:
            value_list = _FULL_WIDTH_COMMA.sub(lambda match: match[1] or ",", value_list)
            items = parse_value(f"[{value_list}]")
        except InputError:
            raise InputError(
                f"--vary {text}: put one comma between values, and close each bracket and quote"
            ) from None
        values = vary[key] = []
        for item in items:
            span = _parse_range(item, text)
            validate_run_count(len(values) + (1 if span is None else span.stop - span.start))
            values += span or [item]
    return vary


def _parse_range(item: Any, text: str) -> range | None:
    if not isinstance(item, str) or not re.fullmatch(r"-?\d[\d.e-]*\.\.[\d.e-]*", item):
        return None
    bounds = re.fullmatch(r"(-?\d{1,19})\.\.(-?\d{1,19})", item)
    if not bounds or int(bounds[1]) > int(bounds[2]):
        raise InputError(
            f"--vary {text}: a range needs two integers in ascending order, as in 1..100; "
            "list other values with commas"
        )
    return range(int(bounds[1]), int(bounds[2]) + 1)


def validate_run_count(run_count: int) -> None:
    """Raise InputError if `run_count` exceeds `MAX_RUNS`."""
    if run_count > MAX_RUNS:
        raise InputError(
            f"{run_count:,} runs are over the limit of {MAX_RUNS:,}; vary fewer values"
        )


def format_value(value: Any) -> str:
    """Return the text that `--set KEY=` parses as `value`."""
    is_word = isinstance(value, str) and re.fullmatch(r"([\w./][\w./:@-]*)?\w", value)
    if is_word and parse_value(value) == value:
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ": "), default=_to_json_value)


def _to_json_value(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
