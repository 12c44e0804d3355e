"""Task execution: in this process, in local worker processes, or on a Dask cluster."""

import multiprocessing
import os
import queue
import signal
import threading
import time
import warnings
from collections.abc import Generator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import closing, suppress
from importlib.metadata import PackageNotFoundError, version
from multiprocessing.pool import ThreadPool
from typing import Any

lazy import joblib

from neurosim.errors import InputError, NeurosimError
from neurosim.sweep.task import Task, TaskResult, run_task

DISTRIBUTION = "neurosim-graph"
CONNECT_TIMEOUT = 4  # seconds, for a scheduler to answer and again for its first worker
WORKER_RESTART_TIMEOUT = 10  # seconds, for a new worker to join after the last one has left
POLL_INTERVAL = 0.5  # seconds


def run_locally(tasks: list[Task], jobs: int | None) -> Generator[TaskResult]:
    """Yield each task's result as it completes, using `jobs` processes (None: one per core).

    Raises
    ------
    NeurosimError
        If a worker process is killed.
    """
    if jobs == 1 or len(tasks) <= 1:
        yield from map(run_task, tasks)
        return
    parallel = joblib.Parallel(
        min(jobs or joblib.cpu_count(), len(tasks)),
        return_as="generator_unordered",
        batch_size=1,
        max_nbytes=None,  # no memory-mapped files
        initializer=_initialize_worker,
        initargs=(os.getpid(),),
    )
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"\d+ tasks", module="joblib")  # … were cancelled
            with closing(parallel(map(joblib.delayed(run_task), tasks))) as results:
                yield from results
    except BrokenExecutor:
        raise NeurosimError("a worker process was killed (out of memory?); reduce jobs") from None


def _initialize_worker(parent_pid: int) -> None:
    """Ignore SIGINT, which the parent handles, and exit if the parent process terminates."""

    def exit_when_orphaned() -> None:
        while os.getppid() == parent_pid:
            time.sleep(POLL_INTERVAL)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # on Windows an orphan keeps its parent's id
        threading.Thread(target=exit_when_orphaned, daemon=True).start()


def run_on_cluster(tasks: list[Task], address: str) -> Generator[TaskResult]:
    """Yield each task's result as it completes, using the Dask scheduler at `address`.

    Dask reassigns the tasks of a worker that exits.

    Raises
    ------
    InputError
        If Dask is missing, the scheduler is unreachable, or it has no compatible workers.
    NeurosimError
        If the cluster fails while tasks are running.
    """
    try:
        import distributed
    except ImportError:
        raise InputError("a cluster needs Dask: pip install 'dask[distributed]'") from None
    with _connect(distributed, address) as client:
        _validate_workers(client, address)
        try:
            completed: queue.SimpleQueue[Any] = queue.SimpleQueue()
            futures = client.map(run_task, tasks, pure=False)
            for future in futures:
                future.add_done_callback(completed.put)
            for _ in futures:
                yield _wait_for_future(client, completed).result()
        except (CancelledError, OSError, distributed.KilledWorker) as error:
            raise NeurosimError(f"the cluster at {address} failed: {error}") from None


def _wait_for_future(client: Any, completed: queue.SimpleQueue[Any]) -> Any:
    """Return the next completed future. Raises TimeoutError if no worker is left to run one."""
    while True:
        with suppress(queue.Empty):
            return completed.get(timeout=POLL_INTERVAL)
        try:
            client.wait_for_workers(1, timeout=WORKER_RESTART_TIMEOUT)
        except TimeoutError:
            raise TimeoutError(
                f"its last worker has left, and none joined within {WORKER_RESTART_TIMEOUT} s"
            ) from None


def _connect(distributed: Any, address: str) -> Any:
    # Dask's timeout covers only the TCP connection. If the port is not a scheduler's (such as the
    # dashboard's), the client blocks indefinitely, so connect in a daemon thread.
    options = {"timeout": CONNECT_TIMEOUT, "set_as_default": False}
    try:
        distributed.comm.get_address_host_port(address)  # raises ValueError for a malformed address
        with ThreadPool(1) as pool:
            return pool.apply_async(distributed.Client, [address], options).get(
                CONNECT_TIMEOUT * 1.25
            )
    except (OSError, ValueError, multiprocessing.TimeoutError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address} ({str(error) or 'timed out'}); "
            "give the address that `dask scheduler` prints, such as tcp://host:8786"
        ) from None


def _validate_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=CONNECT_TIMEOUT)
    except TimeoutError:
        raise InputError(
            f"the cluster has no workers; start one with `dask worker {address}`"
        ) from None
    local_version = version(DISTRIBUTION)
    for worker, worker_version in client.run(version, DISTRIBUTION, on_error="return").items():
        is_missing = isinstance(worker_version, PackageNotFoundError)
        if is_missing or (isinstance(worker_version, str) and worker_version != local_version):
            installed = "no neurosim" if is_missing else f"neurosim {worker_version}"
            raise InputError(f"worker {worker} has {installed}; install {local_version} there")
