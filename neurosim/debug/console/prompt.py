"""The terminal interface: line input, styled output, completion and Ctrl-C."""

import gc
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from traceback import extract_stack

from rich.console import Console
from rich.text import Text

from neurosim.debug.console.completion import DELIMITERS
from neurosim.debug.console.interpreter import Interpreter
from neurosim.errors import InputError, WriteError
from neurosim.explain import escape_control_characters

PROMPT = "(neurosim) "
STYLES = {
    r"^\[epoch .*?\]": "cyan",
    r"^(Breakpoint|Watch) \d+:|^(Paused|Interrupted)\.|^Training has finished": "bold yellow",
    r"^Diverged|^Error:": "bold red",
}

type StatusLine = Callable[[], AbstractContextManager[Callable[[str], None]]]


class Prompt:
    """Reads commands, and prints their output to stdout and their errors to stderr.

    Parameters
    ----------
    interpreter
        Executes each command.
    open_status_line
        Opens the status line that shows the epoch during a long-running command.
    """

    def __init__(self, interpreter: Interpreter, open_status_line: StatusLine) -> None:
        self.interpreter, self._open_status_line = interpreter, open_status_line
        self.has_command_failed = self.has_write_failed = False
        self._stdout, self._stderr = Console(soft_wrap=True), Console(soft_wrap=True, stderr=True)
        self._matches: list[str] = []

    def run_script(self, lines: Iterable[str]) -> None:
        """Run `lines` until `quit`. An error sets `has_command_failed`, and the rest still run."""
        lines = iter(lines)
        while not self.interpreter.has_quit and (line := next(lines, None)) is not None:
            self.has_command_failed |= not self._run_line(line)

    def run_interactive(self, script: Iterable[str]) -> None:
        """Run `script`, then read commands from the keyboard until `quit` or Ctrl-D."""
        self._enable_line_editing()
        with self._catch_interrupt():
            self.run_script(script)
        while not self.interpreter.has_quit:
            try:
                collect_and_freeze()
                line = input(PROMPT)
                with self._catch_interrupt():
                    self._run_line(line)
            except KeyboardInterrupt:
                self._stdout.print()
            except EOFError:
                self._stdout.print()
                return

    def _run_line(self, line: str) -> bool:
        debugger = self.interpreter.debugger
        try:
            with self._open_status_line() as show_status:
                debugger.progress = lambda sim: show_status(f"epoch {sim.position.epoch:,}")
                output = self.interpreter.execute(line)
        except InputError as error:
            self.has_write_failed |= isinstance(error, WriteError)
            self._print_styled(self._stderr, f"Error: {error}")
            return False
        finally:
            debugger.progress = None
        self._print_styled(self._stdout, output)
        return True

    def _print_styled(self, console: Console, output: str) -> None:
        for line in output.splitlines():
            text = Text(escape_control_characters(line))
            for pattern, style in STYLES.items():
                text.highlight_regex(pattern, style)
            console.print(text)

    @contextmanager
    def _catch_interrupt(self) -> Iterator[None]:
        """Make Ctrl-C pause training after the sample, and interrupt any other command.

        A second Ctrl-C also interrupts training. An import is never interrupted, because a
        partially initialized matplotlib or numba cannot be imported again.
        """
        initial_import_count = _count_active_imports()

        def handle_interrupt(*_: object) -> None:
            if (
                not self.interpreter.debugger.pause()
                and _count_active_imports() == initial_import_count
            ):
                raise KeyboardInterrupt

        previous_handler = signal.signal(signal.SIGINT, handle_interrupt)
        try:
            yield
        except KeyboardInterrupt:
            self._print_styled(self._stdout, "\nInterrupted.")
        finally:
            signal.signal(signal.SIGINT, previous_handler)

    def _enable_line_editing(self) -> None:
        with suppress(ImportError):  # Windows has no readline; its console has a history
            import readline

            def get_match(_: str, index: int) -> str | None:
                if not index:
                    line = readline.get_line_buffer()[: readline.get_endidx()]
                    suffix = " " if len(line.split()) <= 1 and not line.endswith(" ") else ""
                    self._matches = [word + suffix for word in self.interpreter.complete(line)]
                return self._matches[index] if index < len(self._matches) else None

            readline.set_completer(get_match)
            readline.set_completer_delims(DELIMITERS)
            is_libedit = readline.backend == "editline"
            readline.parse_and_bind("bind ^I rl_complete" if is_libedit else "tab: complete")


def collect_and_freeze() -> None:
    """Collect garbage, and exclude the surviving objects from later collections.

    The prompt calls this while idle. A collection that traverses a large network and numba would
    otherwise triple the duration of some reverse steps.
    """
    gc.collect()
    gc.freeze()


def _count_active_imports() -> int:
    return sum(frame.name == "<module>" for frame in extract_stack())
