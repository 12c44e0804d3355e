"""Compile the kernel with numba, and store the machine code on disk."""

import hashlib
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from platformdirs import user_cache_dir

from neurosim.compiled.jit import OPTIONS, SOURCE_FILES


def compile_entry(function: Callable[..., Any], *example_arguments: Any) -> Callable[..., Any]:
    """Compile `function` for the types of `example_arguments`, or load it from the cache.

    A cache that is damaged or cannot be written only costs another compilation.
    """
    signature = tuple(map(numba.typeof, example_arguments))
    dispatcher = numba.njit(nogil=True, **OPTIONS)(function)
    # The vectors are explicit. LLVM's own would only add tests to the short loops that are left,
    # and could call a vector library's `exp`, which rounds differently.
    with _override_config(CACHE_DIR=str(get_cache_directory()), LOOP_VECTORIZE=False):
        with suppress(RuntimeError):  # no directory is writable
            dispatcher._cache = _FaultTolerantCache(function)
        return dispatcher.compile(signature)


@cache
def _hash_dependencies() -> str:
    processor = cpu_target.target_context.codegen().magic_tuple()
    versions = sys.version, numba.__version__, llvmlite.__version__
    digest = hashlib.sha256(repr((versions, processor, __file__)).encode())
    for file in SOURCE_FILES:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


def get_cache_directory() -> Path:
    """Return a directory whose name covers everything that the machine code depends on.

    numba writes its index before the code and reuses file names, so in a shared directory a failed
    write would leave a new index that points to old code. A directory beside the package would
    outlive `pip uninstall` and shadow the next installation.
    """
    return Path(numba.config.CACHE_DIR or user_cache_dir("neurosim"), _hash_dependencies())


class _FaultTolerantCache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        # Unpickling a damaged file can raise almost any exception.
        with suppress(Exception):
            if (code := super().load_overload(signature, context)) is not None:
                return code
        with suppress(OSError):
            self.flush()
        logging.getLogger("neurosim").warning(
            "Compiling the fast engine. This happens once, and takes some seconds."
        )
        return None

    def save_overload(self, signature: Any, code: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, code)


@contextmanager
def _override_config(**settings: Any) -> Iterator[None]:
    """Change numba's global settings while holding the lock that every compilation takes."""
    with global_compiler_lock:
        original = {name: getattr(numba.config, name) for name in settings}
        vars(numba.config).update(settings)
        try:
            yield
        finally:
            vars(numba.config).update(original)
