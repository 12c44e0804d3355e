"""Fill the kernel's cache in another process, while a short job runs on the scheduler.

A thread would compete with the scheduler for the interpreter, and would end with a short command
before it had written the cache.
"""

import subprocess
import sys
from pathlib import Path
from time import time

from neurosim.compiled import engine
from neurosim.compiled.cache import get_cache_directory

LOCK_TIMEOUT_SECONDS = 120  # after this, the process that created the lock is presumed dead
_PROGRAM = """
import sys
sys.path.insert(0, sys.argv[1])
import neurosim
neurosim.Simulation(neurosim.Network.layered([1, 1])).predict([0.0], "compiled")
"""

_process: subprocess.Popen[bytes] | None = None


def request_kernel() -> bool:
    """Return whether to load the kernel now. If not, another process is compiling it."""
    global _process
    if engine.compiled_kernel is not None:
        return True
    if _process is not None:
        return _process.poll() is not None
    directory = get_cache_directory()
    if any(directory.glob("*/*.nbc")):
        return True
    lock = directory / "compiling"
    try:
        directory.mkdir(parents=True, exist_ok=True)
        if lock.exists():
            return time() - lock.stat().st_mtime > LOCK_TIMEOUT_SECONDS
        lock.touch(exist_ok=False)
        command = [sys.executable, "-P", "-c", _PROGRAM, str(Path(__file__).parents[2])]
        null = subprocess.DEVNULL
        _process = subprocess.Popen(
            command, stdin=null, stdout=null, stderr=null, start_new_session=True
        )
    except OSError:  # without a writable cache, this process must compile for itself
        return True
    return False
