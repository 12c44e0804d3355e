"""When numba is loaded, and what its cache may serve."""

import errno
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

import neurosim
from neurosim.compiled import background
from neurosim.compiled.cache import compile_entry

NOTICE = "Compiling the fast engine. This happens once, and takes some seconds."
TRAIN = """
import sys, neurosim
net = neurosim.Network.layered([1, 1], "leaky_relu")
net["y1"].weights["x1"], net["y1"].threshold = 1, 0
neurosim.Simulation(net, [-1], [0], rate=0).train(100, sys.argv[1])
print(net["y1"].o, "numba" in sys.modules)
"""


def train(engine, directory=None, **environment):
    command, environment = [sys.executable, "-c", TRAIN, engine], os.environ | environment
    run = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True, check=True
    )
    return run.stdout.strip(), run.stderr.splitlines()


def test_small_run_does_not_import_numba():
    assert train("auto") == ("-0.01 False", [])


def test_cache_never_serves_outdated_code(tmp_path):
    package = tmp_path / "neurosim"
    shutil.copytree(
        Path(neurosim.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache"), "NUMBA_CACHE_DIR": ""}
    assert train("compiled", tmp_path, **home) == ("-0.01 True", [NOTICE])
    assert train("compiled", tmp_path, **home) == ("-0.01 True", [])
    assert {file.suffix for file in package.glob("compiled/**/*.*")} <= {".py", ".pyc"}

    formulas = package / "core" / "activations.py"
    formulas.write_text(formulas.read_text("utf-8").replace("LEAK * z", "0.25 * z"), "utf-8")
    assert train("compiled", tmp_path, **home) == ("-0.25 True", [NOTICE])
    # Each version has its own directory, so a failed write cannot expose the other's code.
    assert len({file.parent for file in tmp_path.glob("cache/**/*.nbc")}) == 2


def test_short_job_runs_on_the_scheduler_while_one_process_compiles(cache_directory, monkeypatch):
    process = mock.Mock(**{"poll.return_value": None})
    start_process = mock.Mock(return_value=process)
    monkeypatch.setattr(subprocess, "Popen", start_process)
    monkeypatch.setattr("neurosim.compiled.engine.compiled_kernel", None)
    monkeypatch.setattr(background, "_process", None)
    engines = neurosim.load("xor").engines
    assert not engines.should_compile("auto", 100_000)
    with mock.patch.object(background, "_process", None):  # as another command sees the cache
        assert not engines.should_compile("auto", 0)
    assert start_process.call_count == 1
    process.poll.return_value = 0
    assert engines.should_compile("auto", 0)


def increment(x):
    return x + 1.0


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
@pytest.mark.parametrize("kept_fraction", [0, 0.5])
def test_damaged_cache_file_is_replaced(cache_directory, caplog, suffix, kept_fraction):
    compile_entry(increment, 0.0)
    (file,) = cache_directory.rglob(f"*{suffix}")
    file.write_bytes(file.read_bytes()[: int(kept_fraction * file.stat().st_size)])
    assert [compile_entry(increment, 0.0)(1.0) for _ in range(2)] == [2.0, 2.0]
    assert caplog.messages.count(NOTICE) == 2  # the last call was served by the repaired cache


def test_full_disk_does_not_prevent_compilation(cache_directory, monkeypatch):
    def fail_to_open(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", fail_to_open)
    assert compile_entry(increment, 0.0)(1.0) == 2.0


def test_concurrent_compilation_restores_numba_settings(cache_directory):
    expected = numba.config.CACHE_DIR, numba.config.LOOP_VECTORIZE
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda x: compile_entry(increment, x)(x), [1.0] * 8)) == [2.0] * 8
    assert expected == (numba.config.CACHE_DIR, numba.config.LOOP_VECTORIZE)
