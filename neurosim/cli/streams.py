"""The standard streams: no text from a user's file can send a command to the terminal."""

import codecs
import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from itertools import chain
from typing import Any, TextIO

import click

# C0 and C1 controls except tab and line ends, and the bidirectional overrides and isolates.
_CONTROL_CHARACTER = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)"
)


def escape_control_characters(text: str) -> str:
    """Return `text` with each control character as an escape sequence. JSON keeps its value."""

    def format_escape(match: re.Match[str]) -> str:
        code = ord(match[0])  # JSON has no raw C0 control, and allows \u for the others
        return f"\\x{code:02x}" if code < 0x20 else f"\\u{code:04x}"

    return _CONTROL_CHARACTER.sub(format_escape, text)


class EscapingStream:
    """A proxy for a text stream that applies `escape_control_characters` to every write."""

    def __init__(self, stream: TextIO) -> None:
        # rich writes to an attribute of this name. The prompt escapes its text, then adds colors.
        self.raw_stream = self.rich_proxied_file = stream

    def write(self, text: str) -> int:
        """Write `text` with control characters escaped, and return its original length."""
        self.raw_stream.write(escape_control_characters(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        if name == "buffer":  # click would write to it directly on a Windows console
            raise AttributeError(name)
        return getattr(self.raw_stream, name)


def get_raw_stream(stream: TextIO) -> TextIO:
    """Return `stream` without escaping, for the program's own control sequences."""
    return getattr(stream, "raw_stream", stream)


def get_data_stdout() -> TextIO:
    """Return stdout for data such as CSV: escaped on a terminal, exact in a file or a pipe."""
    return sys.stdout if sys.stdout.isatty() else get_raw_stream(sys.stdout)


@contextmanager
def escape_output() -> Iterator[None]:
    """Escape control characters on stdout and stderr inside the block."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, redirected output could not hold δ
        sys.stdout.reconfigure(encoding="utf-8")
    stdout: Any = sys.stdout and EscapingStream(sys.stdout)
    stderr: Any = sys.stderr and EscapingStream(sys.stderr)
    try:
        with redirect_stdout(stdout), redirect_stderr(stderr):
            yield
    finally:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:  # Python would retry at exit, and replace the exit status with 120
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def print_notes(*lines: str) -> None:
    """Write lines that are not the result to stderr. A closed stderr does not stop the command."""
    with suppress(OSError):
        for line in lines:
            click.echo(line, err=True)


def read_stdin_lines() -> Iterator[str]:
    """Yield the lines of stdin as they arrive: UTF-8, or UTF-16 after its byte-order mark."""
    stdin = sys.stdin.buffer
    first_line = stdin.readline()
    if first_line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        yield from (first_line + stdin.read()).decode("utf-16", "replace").splitlines()
    elif first_line:
        yield from (line.decode("utf-8-sig", "replace") for line in chain([first_line], stdin))
