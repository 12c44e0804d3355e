"""Writing of a command's output files, which replace only that command's own unedited output."""

import csv
import hashlib
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from neurosim.data import escape_formula
from neurosim.errors import InputError, format_names
from neurosim.files import atomic_write, validate_writable


def format_csv(rows: Iterable[Sequence[object]]) -> bytes:
    """Return `rows` as UTF-8 CSV in which no cell is a formula. None is an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerows(
        ["" if cell is None else escape_formula(str(cell)) for cell in row] for row in rows
    )
    return text.getvalue().encode()


def write_files(directory: Path, command_name: str, contents: Mapping[Path, bytes]) -> None:
    """Create `directory` and write each of `contents` to its path, or write none if one conflicts.

    A manifest in `directory` lists the digests of the files that `command_name` has written.

    Raises
    ------
    InputError
        If a path is not writable, is a symbolic link, or has content that is not in the manifest.
    """
    if directory.exists() and not directory.is_dir():
        raise InputError(f"cannot write into {directory}: it is a file", "give a directory")
    manifest_path = directory / f".neurosim-{command_name}"
    known_digests = set(
        manifest_path.read_text("ascii", "replace").split() if manifest_path.is_file() else ()
    )
    digests = {path: _compute_digest(content) for path, content in contents.items()}
    existing = {path: _read_digest(path) for path in contents if os.path.lexists(path)}
    if (
        conflicts := [
            str(path)
            for path, digest in existing.items()
            if digest != digests[path] and digest not in known_digests
        ]
        + [str(manifest_path)] * manifest_path.is_symlink()
    ):
        raise InputError(
            f"cannot replace {format_names(conflicts, 3)}, which `neurosim {command_name}` did not "
            "write or which was edited since",
            "move it, or choose another directory; nothing was written",
        )
    directory.mkdir(parents=True, exist_ok=True)
    for path in contents:
        validate_writable(path)
    # The manifest is written first, so that an interrupted run can be repeated.
    _write_bytes(manifest_path, "\n".join(sorted(known_digests.union(digests.values()))).encode())
    changed_paths = [path for path in contents if existing.get(path) != digests[path]]
    with ThreadPoolExecutor() as executor:  # each write waits for the disk
        list(executor.map(lambda path: _write_bytes(path, contents[path]), changed_paths))


def _write_bytes(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)


def _read_digest(path: Path) -> str | None:
    return _compute_digest(path.read_bytes()) if path.is_file() and not path.is_symlink() else None


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
