"""Helper functions for the tests of tables."""

import csv
import io

from tests.helpers import run_cli


def format_csv(delimiter=",", **columns):
    """Return delimited text with a header and one column for each keyword argument."""
    rows = [columns, *zip(*columns.values())]
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def run_predict(*arguments):
    """Run `neurosim predict`, and return the header and the rows that it prints."""
    return list(csv.reader(io.StringIO(run_cli("predict", *arguments).stdout)))
