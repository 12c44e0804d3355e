"""Translate pydantic's validation errors into messages with the key, the value and the fix."""

import reprlib
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from neurosim.errors import InputError, format_suggestion

type KeyPath = tuple[str | int, ...]

UNKNOWN_KEY = "extra_forbidden"
"""pydantic's error type for a key that the model does not have."""

_EXPECTED_TYPES = frozendict(
    float_type="a number",
    finite_number="a finite number",
    int_type="an integer",
    string_type="a string",
    bool_type="true or false",
    list_type="a list",
    dict_type="a mapping (key: value)",
    model_type="a mapping (key: value)",
)
_BOUNDS = frozendict(
    greater_than="above {gt:,.16g}",
    greater_than_equal="at least {ge:,.16g}",
    less_than="below {lt:,.16g}",
    less_than_equal="at most {le:,.16g}",
    too_short="a list of at least {min_length}",
    too_long="a list of at most {max_length}",
)


def validate_model[M: BaseModel](model: type[M], data: Any) -> M:
    """Return `data` as an instance of `model`.

    Raises
    ------
    InputError
        With the key and the value of the first invalid entry.
    """
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        path, errors = next(group_errors(failure, data))
    if errors[0]["type"] == UNKNOWN_KEY:
        suggestion = format_suggestion(str(path[-1]), list_valid_keys(model, path[:-1]))
        raise InputError(f"unknown option {path[-1]!r}; {suggestion}")
    message = describe_errors(errors, reprlib.repr(errors[0]["input"]))
    raise InputError(f"{format_key_path(path)}: {message}" if path else message)


def group_errors(
    failure: ValidationError, data: Any
) -> Iterator[tuple[KeyPath, list[ErrorDetails]]]:
    """Yield the path of each invalid value in `data`, with one error for each union member.

    A missing key has the path of its mapping.
    """
    by_path: dict[KeyPath, list[ErrorDetails]] = {}
    for error in failure.errors(include_url=False):
        by_path.setdefault(_get_data_path(error, data), []).append(error)
    # A list with an invalid item also fails as "not a number". Only the item is reported.
    ancestors = {path[:end] for path in by_path for end in range(len(path))}
    with_unknown_key = {p[:-1] for p, errors in by_path.items() if errors[0]["type"] == UNKNOWN_KEY}
    for path, errors in by_path.items():
        if errors[0]["type"] == "missing":
            if path[:-1] not in with_unknown_key:  # which is probably this key, misspelled
                yield path[:-1], errors
        elif path not in ancestors:
            yield path, errors


def _get_data_path(error: ErrorDetails, value: Any) -> KeyPath:
    """Return the location of `error` in `value`, without the names of union members."""
    path: list[str | int] = []
    for step in error["loc"]:
        if (isinstance(value, dict) and step in value) or (
            isinstance(value, list) and isinstance(step, int)
        ):
            path.append(step)
            value = value[step]  # type: ignore[index]
    return (*path, error["loc"][-1]) if error["type"] == "missing" else tuple(path)


def describe_errors(errors: list[ErrorDetails], value_text: str, type_hint: str = "") -> str:
    """Return the message for one invalid value.

    Parameters
    ----------
    errors
        The errors of one path, from `group_errors`.
    value_text
        The value as the message shows it.
    type_hint
        Appended if the value has the wrong type.
    """
    for error in errors:
        if error["type"] == "missing":
            return f"the key {error['loc'][-1]!r} is missing; add it"
        if error["type"] == "value_error":
            return str(error["ctx"]["error"])
        if error["type"] in _BOUNDS:
            return f"{value_text} must be {_BOUNDS[error['type']].format(**error['ctx'])}"
    choices = [
        choice.strip("'")
        for error in errors
        if error["type"] == "literal_error"
        for choice in error["ctx"]["expected"].replace(" or ", ", ").split(", ")
    ]
    types = [
        _EXPECTED_TYPES.get(error["type"], error["msg"].removeprefix("Input should be "))
        for error in errors
        if error["type"] != "literal_error"
    ]
    value = errors[0]["input"]
    if not types and isinstance(value, str) and value not in choices:
        return f"{value_text} is not known; {format_suggestion(value, choices)}"
    if len(types) > 1:  # in a union, the only valid boolean is `false`, which means "none"
        types = [name.removeprefix("true or ") for name in types]
    *others, last = dict.fromkeys([*types, *(choice.lower() for choice in choices)])
    expected = f"{', '.join(others)} or {last}" if others else last
    if isinstance(value, float) and value.is_integer() and "an integer" in types:
        type_hint = f"; write {value:.0f}"
    return f"{value_text} should be {expected}{type_hint}"


def format_key_path(path: KeyPath) -> str:
    """Return `path` as a dotted key, as `--set` takes it. List items count from 1."""
    return ".".join(str(step + 1) if isinstance(step, int) else step for step in path)


def list_valid_keys(model: type[BaseModel], path: KeyPath) -> list[str]:
    """Return the keys that `model` accepts in the mapping at `path`."""
    models = [model]
    for step in path:
        # A step that is not a field is a user-defined name or an index, and keeps the models.
        models = [child for m in models for child in list_field_models(m, str(step))] or models
    return [info.alias or name for m in models for name, info in m.model_fields.items()]


def list_field_models(model: type[BaseModel], key: str) -> list[type[BaseModel]]:
    """Return the models in the type annotation of the field `key` of `model`."""
    field = model.model_fields.get(key)
    return _find_models(field.annotation) if field else []


def _find_models(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in _find_models(argument)]
