"""Reading of answer files line by line, so that an invalid line affects no other."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from neurosim.analysis.check import ExerciseSpec, normalize_separators
from neurosim.data import read_text
from neurosim.errors import InputError
from neurosim.scenario import get_source_text, parse_yaml

MAX_FILE_BYTES = 500_000
MAX_LINES = 10_000
_HEADER_KEYS = ("id", "name", "seed", *ExerciseSpec.model_fields)
_SECTION_KEYS = ("asks", "expect", "values")
_IGNORED_NAMES = ("__MACOSX", "Thumbs.db", "desktop.ini")


@dataclass
class Submission:
    """An answer file. `label` is its path relative to the directory that contains all of them."""

    label: Path
    header: dict[str, str] = field(default_factory=dict)
    # The line number, the epoch and sample as written, the name and the answer.
    entries: list[tuple[int, str, str, str, str]] = field(default_factory=list)
    line_errors: dict[int, str] = field(default_factory=dict)
    error_message: str = ""  # set if no line is readable

    @classmethod
    def from_file(cls, path: Path, label: Path) -> Submission:
        """Read the file at `path`. An error is recorded in the result, and not raised."""
        submission = cls(label)
        try:
            lines = read_text(path, MAX_FILE_BYTES).splitlines()
        except InputError:
            lines = []
        if not 0 < len(lines) <= MAX_LINES:
            submission.error_message = "it is empty, too large, or not a text file"
        elif lines[0].lower().startswith(("<!doctype", "<html")):
            submission.error_message = "it is a web page, not the file from “Save answers”"
        else:
            submission._parse_lines(lines)
        return submission

    def _parse_lines(self, lines: list[str]) -> None:
        position = {"epoch": "1", "sample": "1"}
        for number, line in enumerate(lines, 1):
            try:
                pairs = list(_flatten(parse_yaml(normalize_separators(line.strip()), "line")))
            except InputError:
                self.line_errors[number] = f"{line.strip()[:40]!r} is not `name: value`"
                continue
            for key, text in pairs:
                if key in position:
                    position[key] = text
                elif key in _HEADER_KEYS:
                    self.header.setdefault(key, text)
                elif key not in _SECTION_KEYS:
                    self.entries.append((number, position["epoch"], position["sample"], key, text))


def _flatten(node: Any) -> Iterator[tuple[str, str]]:
    """Yield each key in `node` with its scalar as written. Raise InputError for a keyless one."""
    if isinstance(node, list):
        for item in node:
            yield from _flatten(item)
    elif isinstance(node, dict):
        for key, value in node.items():
            if isinstance(value, dict | list):
                yield from _flatten(value)
            else:
                yield str(key), "" if value is None else get_source_text(value).strip()
    elif node is not None:
        raise InputError("expected a mapping")


def list_answer_files(
    arguments: Iterable[str], roster_path: Path, output_directory: Path
) -> dict[Path, Path]:
    """Return the label of each file that is in `arguments`, or at any depth below one of them.

    Hidden files are skipped, and so are `roster_path` and the subdirectory `output_directory`.

    Raises
    ------
    InputError
        If an argument does not exist, or is `output_directory`.
    """
    excluded_paths = roster_path.resolve(), output_directory.resolve()

    def is_included(path: Path) -> bool:
        is_hidden = path.name.startswith(".") or path.name in _IGNORED_NAMES
        return not is_hidden and path.resolve() not in excluded_paths

    labels = {}
    for root in map(Path, arguments):
        if not root.exists():
            raise InputError(f"{root} does not exist", "give the directory of the answer files")
        if root.resolve() == output_directory.resolve():
            raise InputError(f"{root} has the answer files", "give -o another directory")
        if root.is_file() and is_included(root):
            labels[root.resolve()] = root
        for directory, directory_names, file_names in os.walk(root):
            directory_names[:] = sorted(
                n for n in directory_names if is_included(Path(directory, n))
            )
            for path in (Path(directory, name) for name in sorted(file_names)):
                if path.is_file() and is_included(path):
                    labels[path.resolve()] = path.relative_to(root)
    return labels
