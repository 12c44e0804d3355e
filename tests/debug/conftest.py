import pytest

from neurosim.training.engines import EngineSelector
from neurosim.training.engines.literal import LiteralEngine


@pytest.fixture
def on_engine(engine, monkeypatch):
    """Make "auto" select `engine` for any job, with a checkpoint every three samples."""
    choose = EngineSelector.should_compile
    monkeypatch.setattr(
        EngineSelector,
        "should_compile",
        lambda self, name, samples: choose(self, engine if name == "auto" else name, samples),
    )
    monkeypatch.setattr(
        "neurosim.compiled.CompiledEngine.estimate_sample_count", lambda self, seconds: 3
    )
    monkeypatch.setattr(LiteralEngine, "estimate_sample_count", lambda self, seconds: 3)
