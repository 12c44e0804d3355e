"""Helper functions shared by the tests of several packages."""

import shlex

from click.testing import CliRunner

from neurosim.cli import main


def run_cli(command_line, *arguments, status=0, stdin=None):
    """Run `neurosim` in this process, assert its exit status, and return click's `Result`.

    `command_line` is split as by a shell. Each of `arguments` is appended as one string.
    With `status=None`, any exit status is accepted.
    """
    argv = [*shlex.split(command_line), *map(str, arguments)]
    result = CliRunner().invoke(main, argv, input=stdin, catch_exceptions=False)
    assert status in (None, result.exit_code), f"exit status {result.exit_code}\n{result.output}"
    return result
