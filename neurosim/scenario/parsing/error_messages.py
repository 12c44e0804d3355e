"""Translate the schema errors of a YAML document into issues, with hints on YAML syntax."""

import re
import reprlib
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError

from neurosim.errors import find_closest_name, find_synonym, format_suggestion
from neurosim.scenario.parsing.issues import ValidationIssue
from neurosim.scenario.parsing.scalars import get_source_text, parse_scalar
from neurosim.scenario.parsing.yaml_reader import suggest_ascii_punctuation
from neurosim.schema_errors import (
    UNKNOWN_KEY,
    KeyPath,
    describe_errors,
    group_errors,
    list_field_models,
    list_valid_keys,
)

_EXAMPLES: dict[KeyPath, str] = {
    ("network",): "network: {layers: [2, 2, 1]}",
    ("network", "layers"): "layers: [2, 2, 1]",
    ("network", "inputs"): "inputs: [x1, x2]",
    ("network", "init"): "init: {uniform: [-1, 1]}",
    ("network", "neurons"): "neurons: {h: {threshold: 0.5}, y: }",
    ("network", "links"): "links: {x1 -> h: 0.5, h -> y: }",
    ("network", "graph"): "graph: {file: edges.csv}",
    ("data",): "data: {file: table.csv}",
    ("data", "samples"): "samples: [{input: [0, 1], target: [1]}]",
    ("training",): "training: {rate: 0.5}",
    ("training", "stop"): "stop: {error: 0.01}",
}


def translate_schema_errors(
    failure: ValidationError, document: Any, model: type[BaseModel]
) -> Iterator[ValidationIssue]:
    """Yield one issue for each invalid key or value.

    Parameters
    ----------
    failure
        The exception of `model.model_validate(document)`.
    document
        The plain data that was validated.
    model
        The schema, from which the valid keys are suggested.
    """
    for path, errors in group_errors(failure, document):
        if errors[0]["type"] == UNKNOWN_KEY:
            yield _describe_unknown_key(path, model)
        else:
            value = errors[0]["input"]
            message = describe_errors(errors, _format_value(value), _suggest_syntax(path, value))
            yield ValidationIssue(path, message)


def _suggest_syntax(path: KeyPath, value: Any) -> str:
    """Return the end of the message for a value of the wrong type: a fix or an example."""
    if isinstance(value, str):
        if _is_number(value):
            return "; remove the quotes"
        if isinstance(parse_scalar(value.replace(",", ".")), float):
            return "; write it without a comma, and any decimals after a point"
        if all(map(_is_number, re.split(r"[\s，、;；]+", value.strip()))):
            return "; put plain commas between numbers, as in [1, 0.5]"
    if fix := suggest_ascii_punctuation(str(value)):
        return f"; {fix}"
    example = _EXAMPLES.get(path[:2])
    return f", as in `{example}`" if example and len(path) <= 3 else ""


def _is_number(text: str) -> bool:
    return isinstance(parse_scalar(text.strip()), int | float)


def _format_value(value: Any) -> str:
    if isinstance(value, str | list | dict):
        return reprlib.repr(value)
    return "an empty value" if value is None else get_source_text(value)


def _describe_unknown_key(path: KeyPath, model: type[BaseModel]) -> ValidationIssue:
    """Return an issue that suggests a syntax fix, the key's own section, or a similar key."""
    key = str(path[-1])
    if fix := suggest_ascii_punctuation(key):
        return ValidationIssue(path, f"unknown key; {fix}")
    if ":" in key:
        return ValidationIssue(path, "unknown key; put a space after the colon")
    if "->" in key and isinstance(path[-2:][0], int):
        message = "a link written with an arrow is not a list item; remove its dash"
        return ValidationIssue(path, message)
    valid_keys = list_valid_keys(model, path[:-1])
    closest_key = find_closest_name(key, valid_keys)
    if len(path) <= 2 and not find_synonym(key, valid_keys):
        for section in (name for name in model.model_fields if list_field_models(model, name)):
            section_keys = list_valid_keys(model, (section,))
            if key in section_keys:
                return ValidationIssue(path, f"unknown key; it belongs under {section!r}")
            if not closest_key and (synonym := find_synonym(key, section_keys)):
                message = f"unknown key; did you mean {synonym!r}, under {section!r}?"
                return ValidationIssue(path, message)
    message = f"unknown key; {format_suggestion(key, valid_keys)}"
    return ValidationIssue(path, message, suggested_key=closest_key)
