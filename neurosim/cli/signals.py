"""Termination signals as exceptions, so that cleanup code runs and a run can be saved."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

# Every catchable signal whose default action ends the process, except hardware faults and abort.
# Python ignores SIGPIPE and SIGXFSZ, and raises OSError from the failed write instead.
_SIGNAL_NAMES = "INT TERM HUP QUIT BREAK USR1 USR2 ALRM VTALRM PROF XCPU POLL PWR STKFLT"
TERMINATION_SIGNALS = (
    *filter(None, (getattr(signal, f"SIG{name}", None) for name in _SIGNAL_NAMES.split())),
    *range(getattr(signal, "SIGRTMIN", 1), getattr(signal, "SIGRTMAX", 0) + 1),
)


class Termination(SystemExit):
    """A signal other than SIGINT. Unlike KeyboardInterrupt, it also ends the debugger's prompt."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(128 + signal_number)
        self.signal_number = signal_number


def raise_signal_exception(signal_number: int) -> NoReturn:
    """Raise KeyboardInterrupt for SIGINT, and Termination for any other signal."""
    raise KeyboardInterrupt if signal_number == signal.SIGINT else Termination(signal_number)


@contextmanager
def handle_signals(handler: Callable[[int], None]) -> Iterator[None]:
    """Call `handler(signal_number)` for each termination signal that arrives inside the block.

    A signal that is ignored, as SIGHUP is under `nohup`, stays ignored.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    previous_handlers = {
        number: previous
        for number in TERMINATION_SIGNALS
        if is_main_thread and (previous := signal.getsignal(number)) not in (signal.SIG_IGN, None)
    }
    try:
        for number in previous_handlers:
            signal.signal(number, lambda signal_number, _frame: handler(signal_number))
        yield
    finally:
        for number, previous in previous_handlers.items():
            signal.signal(number, previous)


@contextmanager
def defer_signals(should_abort: Callable[[], bool] = lambda: False) -> Iterator[list[int]]:
    """Postpone the exception of a termination signal until the block has finished.

    Parameters
    ----------
    should_abort
        Called for each signal. If it returns True, the exception is raised immediately. That
        happens at most once, so that a later signal cannot interrupt the cleanup.

    Yields
    ------
    list of int
        The signals received so far.
    """
    pending_signals: list[int] = []
    is_aborted = False

    def record_signal(signal_number: int) -> None:
        nonlocal is_aborted
        pending_signals.append(signal_number)
        if not is_aborted and should_abort():
            is_aborted = True
            raise_signal_exception(signal_number)

    with handle_signals(record_signal):
        yield pending_signals
    if pending_signals:
        raise_signal_exception(pending_signals[0])
