import os
import re
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neurosim
from neurosim import Debugger, InputError, Network, Simulation, plot
from neurosim.cli.common import open_status_line
from neurosim.debug import Interpreter
from neurosim.debug.console.commands import COMMANDS
from neurosim.debug.console.completion import find_completions
from neurosim.debug.console.prompt import PROMPT, Prompt
from tests.helpers import run_cli
from tests.networks import get_state_bytes, make_linear_network

TEST_DIRECTORY = Path(__file__).parent
MANUAL = TEST_DIRECTORY.parents[1] / "docs" / "debugger.md"
MAZUR = neurosim.load("mazur")


def create_interpreter(scenario="mazur"):
    return Interpreter(Debugger(neurosim.load(scenario)))


def replay_transcript(transcript, interpreter):
    """Run the commands of `transcript`, and return the transcript that they produce."""
    lines = []
    for command in re.findall(rf"^{re.escape(PROMPT.strip())}(.*)", transcript, re.MULTILINE):
        try:
            output = interpreter.execute(command)
        except InputError as error:
            output = f"Error: {error}"
        lines += [PROMPT.strip() + command, *output.splitlines()]
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    "path", sorted(TEST_DIRECTORY.glob("transcripts/*.txt")), ids=lambda path: path.stem
)
def test_transcript_matches_the_output(path):
    transcript = path.read_text("utf-8")
    assert replay_transcript(transcript, create_interpreter(path.stem)) == transcript


def test_manual_walkthrough_matches_the_output(tmp_path):
    page = MANUAL.read_text("utf-8")
    name, scenario = re.search(r'```yaml title="(.*?)"\n(.*?)```', page, re.DOTALL).groups()
    (tmp_path / name).write_text(scenario)
    transcript = "".join(re.findall(r"```text\n(\(neurosim\).*?)```", page, re.DOTALL))
    assert "reverse-continue" in transcript
    assert replay_transcript(transcript, create_interpreter(tmp_path / name)) == transcript


def test_the_manual_names_every_command():
    page = MANUAL.read_text("utf-8")
    assert [name for name in COMMANDS if not re.search(rf"^\|[^|]*`{name}\b", page, re.M)] == []


@pytest.mark.parametrize("example", [e for command in COMMANDS.values() for e in command.examples])
def test_every_example_in_the_help_runs(example):
    sim = Simulation(Network.layered([2, 2, 1]), [[0, 1]] * 4, [[1]] * 4)
    interpreter = Interpreter(Debugger(sim))
    for line in ("finish", "display E", "display epoch"):
        interpreter.execute(line)
    assert interpreter.execute(example) or example.startswith("delete")


WORDS = ["h1", "o1", "i1", "w(i1, h1)", "theta(h1)", "delta(h2)", "E", "=", "if", "epoch", "sample"]
WORDS += ["event", "forward", "0", "1", "2", "-1", "1e999", "0/0"]
WORDS += ["(", '"', "''", ",", "\0", "²", "٣"]
NOT_FUZZED = ("continue", "diagnose", "plot", "save")


@settings(max_examples=400)
@given(
    st.sampled_from([*(name for name in COMMANDS if name not in NOT_FUZZED), ""]),
    st.lists(st.sampled_from(WORDS) | st.text("ab(),\n ", max_size=3), max_size=4),
    st.sampled_from([0, 3, 9, 14]),
)
def test_invalid_command_changes_nothing(command, words, event):
    interpreter = Interpreter(Debugger(MAZUR.copy()))
    debugger = interpreter.debugger
    debugger.goto(1, 1, event)
    before = get_state_bytes(debugger.sim)
    try:
        assert isinstance(interpreter.execute(" ".join([command, *words])), str)
    except InputError:
        assert get_state_bytes(debugger.sim) == before
        assert (debugger.breakpoints, debugger.displays, interpreter.has_quit) == ([], {}, False)


def test_names_with_punctuation_or_keywords_are_accepted():
    links = [("a, b", "forward", 1), ("forward", "隐 层", 2), ("隐 层", "y(1)", 3)]
    net = make_linear_network(links, ["y(1)"], ["a, b"])
    execute = Interpreter(Debugger(Simulation(net, [[1]], [[0]], rate=0.01))).execute
    for line in ('break "forward" backward', "break 隐 层 forward", 'break "y(1)" update'):
        assert execute(line).endswith(line)
    assert "forward 隐 层" in execute("continue")
    assert "δ[forward] = -36" in execute("")
    assert execute('set w("a, b", forward) = 4').startswith('w("a, b", forward) = 4\n')
    assert "y(1)" in execute("explain y(1)") and "output" in execute("show y(1)")
    assert find_completions("show y", net) == find_completions('p o("y', net) == ['"y(1)"']


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("back", "reverse-step"),
        ("run", "continue"),
        ("print delta[h1]", "round brackets"),
        ("print δ", "δ needs its neurons in brackets"),
        ("set lr = 0.1", "rate"),
        ("plot error a.png around h1", "only the network"),
    ],
)
def test_common_error_message_includes_the_fix(line, advice):
    with pytest.raises(InputError, match=advice):
        create_interpreter().execute(line)


@pytest.mark.parametrize(
    "symbol", ["δ[h1]", "θ[h1]", "Δθ[h1]", "ω[i1,h1]", "ω[0,h1]", "Δω[i1,h1]", "ŷ[o1]", "x[i2,h1]"]
)
def test_symbol_accepts_round_brackets(symbol):
    debugger = create_interpreter().debugger
    debugger.finish()
    assert debugger.print(symbol.replace("[", "(").replace("]", ")")) == debugger.print(symbol)


@pytest.mark.parametrize("kind", ["mistakes", "error-curve"])
def test_plot_rejects_unknown_kind_and_writes_nothing(kind, tmp_path):
    with pytest.raises(InputError, match=f"no figure '{kind}'.*error"):
        create_interpreter().execute(f"plot {kind} m.svg")
    assert not list(tmp_path.iterdir())
    assert create_interpreter().execute(f'plot "{kind} m.svg"') == f"Wrote {kind} m.svg."


def test_edit_reports_shared_and_already_used_parameters():
    execute = create_interpreter("binary-addition").execute
    assert execute("set w(a@1, h1@1) = 1").endswith("changed in all 8 places.")
    assert "also where it is shared" in execute("freeze h1@3")
    execute("step 2")
    assert "h1@1 has already fired" in execute("set theta(h1@1) = 1")
    assert "fired" not in execute("set theta(h2@1) = 1")


@pytest.mark.parametrize("kind", plot.KINDS)
def test_each_figure_can_be_drawn_in_mid_sample(kind, tmp_path):
    interpreter = create_interpreter("xor")
    interpreter.execute("goto epoch 3 sample 2 event 9")
    before = get_state_bytes(interpreter.debugger.sim)
    interpreter.execute(f"plot {kind} {tmp_path}/a.svg")
    assert "</svg>" in (tmp_path / "a.svg").read_text("utf-8")
    assert get_state_bytes(interpreter.debugger.sim) == before


def test_ctrl_c_interrupts_a_command_but_not_an_import(tmp_path, monkeypatch, capsys):
    (tmp_path / "slow.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    monkeypatch.syspath_prepend(tmp_path)

    def import_and_interrupt(*_, **__):
        import slow  # noqa: F401

        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Debugger, "plot", import_and_interrupt)
    monkeypatch.setattr("builtins.input", lambda _: "quit")
    Prompt(create_interpreter(), open_status_line).run_interactive(["plot a.png"])
    assert capsys.readouterr().out.split() == ["Interrupted."] and "slow" in sys.modules


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("rev", ["reverse-step", "reverse-continue"]),
        ("show h", ["h1", "h2"]),
        ("b h1 b", ["backward"]),
        ("b h1 if del", ["delta("]),
        ("p abs(w(i1, o", ["o1", "o2"]),
        ("p abs(ep", ["epoch"]),
        ("notation t", ["threshold"]),
        ("plot bou", ["boundary"]),
        ("nonsense h", []),
    ],
)
def test_completion_returns_matching_candidates(line, words):
    assert create_interpreter().complete(line) == words


def test_script_continues_after_an_error_and_exits_with_2():
    command = "debug mazur -c finish --digits 3"
    valid_run = run_cli(command, stdin="print E\nquit\nstpe\n")
    invalid_run = run_cli(command, stdin=b"stpe\n\xff\nprint E\n", status=2)
    assert valid_run.stdout == invalid_run.stdout and valid_run.stdout.endswith("\nE = 0.298\n")
    assert "did you mean 'step'" in invalid_run.stderr and "\x1b" not in invalid_run.output


def test_a_script_that_ends_in_an_overflow_exits_with_1():
    result = run_cli("debug xor-linear --rate 1e9 -c continue", status=1)
    assert "Diverged at neuron" in result.stdout


def test_finished_model_can_continue_training(tmp_path):
    sim = neurosim.load("xor", {"training.epochs": 3})
    sim.train()
    neurosim.save(sim, tmp_path / "model.yaml")
    execute = create_interpreter(tmp_path / "model.yaml").execute
    assert "Training has finished: epoch 3" in execute("where")
    assert "Training has finished: epoch 6" in execute("continue")
    assert "[epoch 4, sample 1] about to begin" in execute("reverse-continue")


def test_an_edit_and_its_undo_do_not_repeat_the_end_of_training():
    execute = Interpreter(Debugger(neurosim.load("xor", {"training.epochs": 2}))).execute
    assert "Training has finished" in execute("continue")
    assert "Training has finished" not in execute("remove h1") + execute("undo")


def test_early_stopping_names_the_position_of_the_weights_that_train_restores():
    overrides = {"training.stop": {"patience": 3, "monitor": "test"}}
    debugger, trained = (
        Debugger(neurosim.load("overfit", overrides)),
        neurosim.load("overfit", overrides),
    )
    trained.train()
    execute = Interpreter(debugger).execute
    execute(re.search("`(goto .*?)`", execute("continue"))[1])
    assert debugger.sim.network.parameters.values == trained.network.parameters.values


def test_clamp_relates_a_scaled_input_to_the_units_of_the_table():
    execute = create_interpreter("iris").execute
    formula = re.search(r"clamp it to (.*)\.", execute("clamp petal_width = 2"))[1]
    output = execute(f"clamp petal_width = {formula.replace('v', '2')}")
    assert float(re.search(r"petal_width = (\S+)\. ", output)[1]) == pytest.approx(2, abs=1e-4)
    assert "units" not in execute("clamp h1 = 2")


def test_a_name_without_its_time_step_is_a_group():
    debugger = Debugger(neurosim.load("binary-addition"))
    debugger.finish()
    outputs = [[debugger.print(f"o(h{k}@{step})") for step in range(1, 9)] for k in range(1, 9)]
    assert debugger.print("sum(o(h2))") == pytest.approx(sum(outputs[1]))
    assert debugger.print("sum(o(h))") == pytest.approx(sum(map(sum, outputs)))
    debugger.set("activation(h2)", "relu")
    relu_names = [
        neuron.name for neuron in debugger.sim.network if neuron.activation.name == "relu"
    ]
    assert relu_names == [f"h2@{step}" for step in range(1, 9)]


def test_why_handles_exponentially_many_paths():
    sim = Simulation(Network.layered([1, *[10] * 21, 1]), [[1]], [[0]])
    execute = Interpreter(Debugger(sim)).execute
    execute("finish")
    output = execute("why h1_1")
    assert "1e20 paths" in output and output.endswith(execute("print delta(h1_1)").split("=")[1])


def test_web_page_starts_at_the_position_after_the_commands(monkeypatch):
    served = []
    monkeypatch.setattr("neurosim.view.serve", lambda debugger, **_: served.append(debugger))
    run_cli("debug mazur -c 'step 3' --web", stdin="step\n")
    assert served[0].position == (1, 1, 3)


def test_history_completion_and_ctrl_c_work_in_a_pseudoterminal():
    pty = pytest.importorskip("pty")
    master_fd, slave_fd = pty.openpty()
    startup_code = (
        "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSCTTY); import neurosim.__main__"
    )
    process = subprocess.Popen(
        [sys.executable, "-c", startup_code, "debug", "xor", "--epochs", "100000000"],
        **dict.fromkeys(("stdin", "stdout", "stderr"), slave_fd),
        env=os.environ | {"TERM": "xterm", "NO_COLOR": ""},
        start_new_session=True,  # with the ioctl, so that Ctrl-C becomes its SIGINT
    )

    def has_no_output(timeout):
        return not select.select([master_fd], [], [], timeout)[0]

    def send_keys(keys, until=PROMPT):
        os.write(master_fd, keys.encode())
        output = b""
        while until.encode() not in output:
            assert not has_no_output(120), output
            output += os.read(master_fd, 4096)
        return output.decode()

    try:
        assert "about to begin" in send_keys("")
        assert "\x1b[36m[epoch 1, sample 1, event 1/" in send_keys("s\r")
        assert "event 2/" in send_keys("\r")
        assert "event 3/" in send_keys("\x1b[A\r")  # the up arrow
        assert "y1: output" in send_keys("sho\ty\t\r")
        assert "did you mean" in send_keys("stpe\r")
        send_keys("half a line", until="line")
        while has_no_output(0.5):  # Python misses a Ctrl-C that comes while it echoes a key
            os.write(master_fd, b"\x03")
        send_keys("")
        send_keys("continue\r", until="\repoch ")  # the status line
        assert "Paused." in send_keys("\x03")
        os.write(master_fd, b"\x04")
        assert process.wait(60) == 0
    finally:
        process.kill()
        os.close(master_fd)
        os.close(slave_fd)


def test_labels_and_printed_symbols_may_be_typed():
    execute = create_interpreter("iris").execute
    assert "x4 (petal_width): " in execute("where")
    assert execute("break setosa backward").endswith("break y1 backward")
    execute("continue")
    assert execute("show petal_width") == execute("show x4")
    assert execute("why setosa") == execute("why y1")
    assert execute("explain δ[y1]") == execute("explain setosa") == execute("explain y1")
    assert execute("explain MSE_d") == execute("explain E")
    assert execute("set ω[0,h1] = w(petal_width, h1) - ω[x4,h1] + 2").startswith("bias(h1) = 2\n")


def test_show_and_explain_agree_that_a_step_which_fires_at_0_conducts():
    network = Network.from_matrices([[[1]]], [[0]], "step_ge")
    execute = Interpreter(Debugger(Simulation(network, [[0]], [[0]]))).execute
    execute("step 2")
    assert "(conducting)" in execute("show y1") and "(conducting)" in execute("explain y1")


def test_an_edit_of_a_shared_weight_names_the_use_that_has_fired():
    execute = create_interpreter("binary-addition").execute
    execute("step 2")
    assert "h1@1 has already fired" in execute("set w(a@8, h1@8) = 1")


def test_the_help_fits_100_columns():
    assert max(map(len, create_interpreter().execute("help").splitlines())) < 100


def test_debugger_requires_a_simulation():
    with pytest.raises(InputError, match=r"neurosim\.load"):
        Debugger("xor")
