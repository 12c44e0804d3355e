"""The bundled scenarios and their tables."""

from importlib.resources import files
from pathlib import Path

from neurosim.errors import InputError, format_suggestion

PREFIX = "example:"
"""Marks a bundled table, as in `example:iris.csv`."""


def _list_bundled_files(pattern: str) -> list[Path]:
    return sorted(Path(str(files("neurosim.scenarios"))).glob(pattern))


def list_examples() -> dict[str, Path]:
    """Return the path of each bundled scenario, by name."""
    return dict(sorted((path.stem, path) for path in _list_bundled_files("*.yaml")))


def resolve_file_path(file: str, directory: Path) -> Path:
    """Return the path of `file`, which a scenario in `directory` refers to.

    Raises
    ------
    InputError
        If `file` has the prefix `example:` but is not a bundled table.
    """
    if not file.startswith(PREFIX):
        return directory / file
    tables = {PREFIX + path.name: path for path in _list_bundled_files("*.csv")}
    if file not in tables:
        raise InputError(f"there is no bundled table {file!r}; {format_suggestion(file, tables)}")
    return tables[file]
