"""Run the examples in the README and docs/, page by page, each page in an empty directory.

```python                      runs, in one namespace for the page
```console                     each `$ command` runs, and must print the lines after it; `...` skips
```yaml title="name.yaml"      is written to that file
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
from configparser import ConfigParser
from pathlib import Path

import pytest

from neurosim.core import network

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.DOTALL | re.MULTILINE)
CONSOLE_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def run_shell(command):
    """Run `command` in bash, with this interpreter's scripts first on PATH."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        ["bash", "-c", command], env=os.environ | {"PATH": path}, encoding="utf-8",
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
    )  # fmt: skip


def assert_console_output(block):
    for command, expected in CONSOLE_COMMAND.findall(block):
        process = run_shell(command)
        output = " ".join(process.stdout.split())
        assert "Traceback" not in output and (process.returncode == 0 or expected), (
            command,
            output,
        )
        offset = 0
        for fragment in re.split(r"\.\.\.|\n", expected):
            offset = output.find(" ".join(fragment.split()), offset)
            assert offset >= 0, (
                f"$ {command}\nshould print {fragment!r}, but printed\n{process.stdout}"
            )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_work(page, tmp_path):
    (tmp_path / "docs" / "images").mkdir(parents=True)
    namespace = {"__name__": "example"}
    for language, title, block in CODE_BLOCK.findall(page.read_text("utf-8")):
        if title:
            (tmp_path / title).write_text(block, "utf-8")
        elif language == "console":
            assert_console_output(block)
        elif language == "python":
            for optional in re.findall(r"(?:import|from) (torch)", block):
                pytest.importorskip(optional)
            exec(compile(block, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_link_targets_exist(page):
    prose = CODE_BLOCK.sub("", page.read_text("utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("command", re.findall(r"\| `(neurosim .*?)`", PAGES[0].read_text("utf-8")))
def test_command_in_the_readme_table_succeeds(command, tmp_path):
    shutil.copy(ROOT / "scenarios" / "iris.csv", tmp_path / "mydata.csv")
    process = run_shell(command.removesuffix(" --web"))
    assert process.returncode == 0, process.stdout


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_network_doctest_passes():
    assert doctest.testmod(network) == (0, 4)


def test_setup_cfg_lists_every_package():
    config = ConfigParser()
    config.read(ROOT / "setup.cfg", "utf-8")
    packages = {
        ".".join(p.parent.relative_to(ROOT).parts) for p in ROOT.glob("neurosim/**/__init__.py")
    }
    assert set(config["options"]["packages"].split()) == packages | {"neurosim.scenarios"}
