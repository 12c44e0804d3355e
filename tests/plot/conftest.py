import pytest

from neurosim.plot.figures.style import ManagedFigure


@pytest.fixture
def ax():
    return ManagedFigure().add_subplot()
