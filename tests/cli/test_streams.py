import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurosim.cli.streams import EscapingStream, escape_control_characters
from tests.helpers import run_cli

NAME = "a\x1b]0;title\x07\x1b[31m\x9b"


@pytest.mark.parametrize(
    "line", ["train t.csv --epochs 1", "train t.csv --target z", f"train xor {NAME}"]
)
def test_control_characters_in_user_text_are_shown_as_text(line):
    Path("t.csv").write_text(f"x,w,{NAME}\n1,3,p\n2,1,q\n4,2,p\n", encoding="utf-8")
    output = run_cli(line, status=None).output
    assert r"\x1b]0;title\x07\x1b[31m" in output
    assert not set(output) & set("\x1b\x07\x9b")


@given(st.text(st.characters(max_codepoint=0xFF) | st.sampled_from("\u202e猫")))
def test_escaping_preserves_the_value_of_json(text):
    assert json.loads(escape_control_characters(json.dumps(text, ensure_ascii=False))) == text


def test_prompt_colors_are_not_escaped(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    output = run_cli("debug xor", stdin="where\n")
    assert "\x1b[" in output.stdout and r"\x1b" not in output.stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_debugger_script_may_have_a_byte_order_mark(encoding):
    script = "finish\r\nprint δ(h1)\r\n"
    expected = run_cli("debug xor", stdin=script.replace("\r", ""))
    result = run_cli("debug xor", stdin=f"\ufeff{script}".encode(encoding))
    assert result.output == expected.output


def test_shell_completion_after_an_unknown_command_prints_no_error(monkeypatch):
    monkeypatch.setenv("_NEUROSIM_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", "neurosim trian x")
    monkeypatch.setenv("COMP_CWORD", "2")
    assert run_cli("").output.strip() == ""


@pytest.mark.parametrize("is_terminal", [False, True])
def test_predictions_are_exact_in_a_pipe_and_escaped_on_a_terminal(monkeypatch, is_terminal):
    Path("t.csv").write_text(f"x,kind\n1,{NAME}\n2,q\n4,{NAME}\n5,q\n", encoding="utf-8")
    run_cli("train t.csv --epochs 1 -o model.yaml")
    monkeypatch.setattr(EscapingStream, "isatty", lambda _: is_terminal, raising=False)
    output = run_cli("predict model.yaml t.csv").stdout
    assert (NAME in output) != is_terminal
    assert (escape_control_characters(NAME) in output) == is_terminal
