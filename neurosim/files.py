"""Atomic file writes: a failure or a concurrent writer never destroys the previous content."""

import os
import secrets
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from neurosim.errors import InputError, WriteError

type PathLike = str | os.PathLike[str]
type FileVersion = tuple[int, int, int] | None


def validate_writable(path: PathLike, error_type: type[InputError] = InputError) -> None:
    """Raise `error_type` if `atomic_write(path)` cannot succeed. Call it before a long run."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        problem, fix = "it is a directory or a device", "give a file name"
    elif not target.parent.is_dir():
        problem, fix = f"directory {Path(path).parent} does not exist", "create it first"
    elif not all(os.access(p, os.W_OK) for p in (target.parent, target) if p.exists()):
        problem, fix, error_type = "permission denied", "choose another path", WriteError
    else:
        return
    raise error_type(f"cannot write {path}: {problem}", fix)


@contextmanager
def atomic_write(
    path: PathLike, commit: Callable[[Path, Path], None] = os.replace
) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` once it is complete and on disk.

    Parameters
    ----------
    path
        The destination. A symbolic link is followed.
    commit
        Moves the temporary file, its first argument, to the destination, its second.

    Raises
    ------
    WriteError
        If the write fails. `path` is then unchanged.
    """
    validate_writable(path, WriteError)
    target = Path(os.path.realpath(path))
    temporary_path = target.with_name(f".neurosim-{secrets.token_hex(4)}.tmp")
    try:
        mode = stat.S_IMODE(target.stat().st_mode) if (is_replacing := target.exists()) else 0o666
        with open(temporary_path, "xb", opener=partial(os.open, mode=mode)) as file:
            if is_replacing:
                # Restores the bits that the umask cleared. FAT and SMB mounts reject chmod.
                with suppress(OSError):
                    os.chmod(temporary_path, mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        commit(temporary_path, target)
    except OSError as error:
        raise WriteError(f"cannot write {path}: {error.strerror}", "nothing was changed") from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def get_file_version(path: PathLike) -> FileVersion:
    """Return a value that changes whenever `path` is written, or None if it does not exist."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def write_if_unchanged(path: PathLike, content: bytes, expected_version: FileVersion) -> bool:
    """Write `content` atomically, but only if `path` still has `expected_version`.

    Parameters
    ----------
    path, content
        The destination and its new content.
    expected_version
        An earlier result of `get_file_version`. With None, `path` must not exist.

    Returns
    -------
    bool
        Whether it was written. Of several processes that expect one version, only one succeeds.

    Raises
    ------
    WriteError
        If the write fails.
    """
    is_written = False

    def compare_and_replace(temporary_path: Path, target: Path) -> None:
        nonlocal is_written
        with suppress(FileExistsError), _lock_file(target, create=expected_version is None):
            if expected_version in (None, get_file_version(target)):
                os.replace(temporary_path, target)
                is_written = True

    if get_file_version(path) == expected_version:
        with atomic_write(path, compare_and_replace) as file:
            file.write(content)
    return is_written


@contextmanager
def _lock_file(path: Path, create: bool) -> Iterator[None]:
    """Exclude other writers: by exclusive creation of `path`, or else by an advisory lock."""
    if create:
        path.touch(exist_ok=False)
    if create or not hasattr(os, "lockf"):  # Windows cannot replace a file that is open
        yield
        return
    with open(path, "r+b") as file:
        with suppress(OSError):  # a network mount may have no lock service
            os.lockf(file.fileno(), os.F_LOCK, 0)
        yield


def make_relative_path(path: Path, directory: Path) -> Path:
    """Return `path` relative to `directory`, or absolute if they are on different drives."""
    parent = path.parent.resolve()
    try:
        return Path(os.path.relpath(parent, directory), path.name)
    except ValueError:
        return parent / path.name
