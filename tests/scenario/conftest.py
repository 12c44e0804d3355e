from textwrap import dedent

import pytest

import neurosim


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes text to a file and returns the file name."""

    def write_file(text, name="s.yaml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(dedent(text).lstrip("\n"), encoding="utf-8")
        return name

    return write_file


@pytest.fixture
def load_text(write_file):
    return lambda text, overrides=None: neurosim.load(write_file(text), overrides)


@pytest.fixture
def get_load_error(load_text):
    """Return a function that loads an invalid scenario and returns the error message."""

    def get_load_error(text, overrides=None):
        with pytest.raises(neurosim.InputError) as failure:
            load_text(text, overrides)
        return str(failure.value)

    return get_load_error
