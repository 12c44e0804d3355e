import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A background job or `nohup` ignores these signals, and commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
for name in {"SIGHUP", "SIGQUIT"} & vars(signal).keys():
    signal.signal(getattr(signal, name), signal.SIG_DFL)


@pytest.fixture(scope="session")
def shared():
    """Return the optional directory of third-party data and worked examples beside the checkout."""
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("needs third-party files that are not part of the project")
    return directory


@pytest.fixture(params=["literal", "compiled"])
def engine(request):
    return request.param


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """Run every test in its own empty directory, which is `tmp_path`."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
