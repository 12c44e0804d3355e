"""Validate a document against the schema, and recover from issues to find further ones."""

from itertools import islice
from typing import Any

from pydantic import ValidationError

from neurosim.scenario import limits, schema
from neurosim.scenario.overrides import REMOVE, get_value, replace_value
from neurosim.scenario.parsing.error_messages import translate_schema_errors
from neurosim.scenario.parsing.issues import IssueCollector, ValidationIssue
from neurosim.scenario.topology.plan import GROUP_KEYS
from neurosim.schema_errors import KeyPath


def validate_document(document: dict[str, Any], issues: IssueCollector) -> schema.Document:
    """Return the validated document, with invalid entries removed and added to `issues`.

    Raises
    ------
    IssueCollector
        `issues`, if the document cannot be repaired.
    """
    try:
        return schema.Document.model_validate(document)
    except ValidationError as failure:
        translated = translate_schema_errors(failure, document, schema.Document)
        found = list(islice(translated, limits.MAX_REPORTED_ISSUES + 1))
    for issue in found:
        issues.add(issue.path, issue.message)
    for issue in found:
        document = _repair_document(document, issue, issues)
    try:
        return schema.Document.model_validate(document)
    except ValidationError:
        raise issues from None


def _repair_document(
    document: dict[str, Any], issue: ValidationIssue, issues: IssueCollector
) -> dict[str, Any]:
    """Return `document` with a misspelled key corrected, or with an invalid value removed."""
    path = issue.path
    section = get_value(document, path[:-1])
    if issue.suggested_key and isinstance(section, dict) and issue.suggested_key not in section:
        issues.misspelled_paths[*path[:-1], issue.suggested_key] = path
        corrected = {
            issue.suggested_key if k == path[-1] else k: item for k, item in section.items()
        }
        return replace_value(document, path[:-1], corrected)
    return document if section is None else _remove_invalid_value(document, path)


def _remove_invalid_value(document: dict[str, Any], path: KeyPath) -> dict[str, Any]:
    """Remove the value at `path`, unless its absence would cause spurious issues."""
    match path:
        case ("training" | "expect" | "name" | "description" | "format" as section, *_):
            return replace_value(document, (section,), REMOVE)
        case ("network", "activation" | "output_activation" | "init" | "pretrain" | "labels", *_):
            return replace_value(document, path[:2], REMOVE)
        case ("network", "neurons", _, key, *_) if key not in GROUP_KEYS:
            return replace_value(document, path[:4], REMOVE)
        case ("network", "links", str(), *rest) if "delay" not in rest:
            return replace_value(document, path[:3], None)
        case ("network", "links", int(), key, *_) if key not in ("from", "to", "delay"):
            return replace_value(document, path[:4], REMOVE)
        case ("data", "samples", int(index), *_) if index:  # the first sample gives the sizes
            return replace_value(document, path[:2], document["data"]["samples"][:index])
        case ("network", unknown) if unknown not in schema.Network.model_fields:
            return replace_value(document, path, REMOVE)
        case (unknown,) if unknown not in schema.Document.model_fields and "data" in document:
            return replace_value(document, path, REMOVE)
    return document
