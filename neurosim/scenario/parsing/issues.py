"""Collect the issues of a document, and report them with their line numbers."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from neurosim.errors import InputError
from neurosim.scenario import limits
from neurosim.scenario.parsing.yaml_reader import YamlReader
from neurosim.schema_errors import KeyPath, format_key_path


@dataclass(frozen=True)
class ValidationIssue:
    """An invalid value at `path`. `line` is set only if the path does not determine it."""

    path: KeyPath
    message: str
    line: int | None = None
    suggested_key: str | None = None
    """The valid key that is closest to a misspelled one."""


class IssueCollector(Exception):  # noqa: N818 (it is an accumulator first)
    """The issues found so far. It is raised to abort; `build_error` makes the InputError."""

    def __init__(self, found: Iterable[ValidationIssue] = ()) -> None:
        self.found = dict.fromkeys(islice(found, limits.MAX_REPORTED_ISSUES + 1))
        self.misspelled_paths: dict[KeyPath, KeyPath] = {}  # corrected path -> actual path

    def add(self, path: KeyPath, message: str) -> None:
        """Add an issue, and raise this collector if there are more than can be reported."""
        for corrected, actual in self.misspelled_paths.items():
            if path[: len(corrected)] == corrected:
                path = actual + path[len(corrected) :]
        self.found[ValidationIssue(path, message)] = None
        if len(self.found) > limits.MAX_REPORTED_ISSUES:
            raise self

    @contextmanager
    def catch_at(self, path: KeyPath) -> Iterator[None]:
        """Catch an InputError in the `with` block, and add it as an issue at `path`."""
        try:
            yield
        except InputError as error:
            self.add(path, str(error))

    def add_fatal(self, path: KeyPath, message: str) -> IssueCollector:
        """Add an issue that prevents further validation, and return this collector to raise."""
        self.add(path, message)
        return self

    def raise_if_any(self) -> None:
        """Raise this collector if it has any issue."""
        if self.found:
            raise self

    def build_error(self, name: str, text: str, overridden: Collection[KeyPath]) -> InputError:
        """Return one error that lists the issues in line order.

        Parameters
        ----------
        name
            The source name with which each message starts.
        text
            The document's text, in which the line numbers are looked up.
        overridden
            The paths of overridden keys. An issue at one of them has no line number.
        """
        reported = list(self.found)[: limits.MAX_REPORTED_ISSUES]
        prefixes = {p.path[:end] for p in reported for end in range(1, len(p.path) + 1)}
        lines = YamlReader(text, name, prefixes).lines if prefixes else {}
        located_messages = []
        for issue in reported:
            path = issue.path
            ancestor_lines = [
                lines[path[:end]] for end in range(len(path) + 1) if path[:end] in lines
            ]
            line = issue.line or (ancestor_lines[-1] if ancestor_lines else 0)
            is_new = bool(path) and path not in lines
            if any(
                path[: len(key_path)] == key_path or (is_new and key_path[: len(path)] == path)
                for key_path in overridden
            ):
                location, line = f"{name}, as set", 0
            else:
                location = f"{name}, line {line}" if line else name
            parts = [location, format_key_path(path), issue.message]
            located_messages.append((line, ": ".join(filter(None, parts))))
        messages = [message for _, message in sorted(located_messages, key=lambda pair: pair[0])]
        if len(messages) == 1:
            return InputError(messages[0])
        count = f"{'more than ' * (len(self.found) > len(reported))}{len(reported)} mistakes"
        return InputError("\n  ".join([count, *messages]))
