import errno
import ntpath
import os
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat

import pytest

from neurosim import InputError
from neurosim.files import atomic_write, get_file_version, make_relative_path, write_if_unchanged


def test_a_failed_write_keeps_the_previous_file(tmp_path):
    path = tmp_path / "model.yaml"
    path.write_text("old")
    with pytest.raises(InputError, match="No space left"), atomic_write(path) as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("model.yaml", "old")]


def test_a_write_goes_through_a_symlink_and_keeps_the_mode(tmp_path):
    target, link = tmp_path / "real", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    with atomic_write(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )


def test_a_mount_that_rejects_chmod_keeps_a_private_file_private(tmp_path, monkeypatch):
    def reject_chmod(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    path = tmp_path / "model.yaml"
    path.touch(0o600)
    monkeypatch.setattr(os, "chmod", reject_chmod)
    with atomic_write(path) as file:
        file.write(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_path_on_another_drive_stays_absolute(tmp_path, monkeypatch):
    monkeypatch.setattr(os.path, "relpath", lambda *_: ntpath.relpath("D:/data", "C:/models"))
    assert make_relative_path(tmp_path / "t.csv", tmp_path / "models") == tmp_path / "t.csv"


def test_exactly_one_of_several_concurrent_writers_succeeds(tmp_path):
    contents = [b"a", b"b", b"c", b"d"]
    with ProcessPoolExecutor(2) as pool:
        for index in range(20):
            path = tmp_path / str(index)
            if index % 2:
                path.write_text("old")
            versions = repeat(get_file_version(path))
            results = list(pool.map(write_if_unchanged, repeat(path), contents, versions))
            assert sum(results) == 1 and path.read_bytes() == contents[results.index(True)]
    assert len(os.listdir(tmp_path)) == 20
