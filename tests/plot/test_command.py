import signal

import pytest

import neurosim
from neurosim.plot import KINDS, lay_out
from neurosim.training import Simulation
from tests.helpers import run_cli

DIVERGING_SCENARIO = """
network: {layers: [1, 1], activation: linear, weights: [[[1]]]}
data: {samples: [{input: [10], target: [0]}]}
training: {rate: 1}
"""


def read_svg(tmp_path):
    return (tmp_path / "a.svg").read_text()  # matplotlib writes each text as an XML comment


def test_plot_trains_scenario_before_drawing(tmp_path):
    run_cli("plot xor --kind gradients --epoch 7 -o a.svg")
    assert "after 7 epochs" in read_svg(tmp_path)


def test_title_is_plain_text(tmp_path):
    run_cli("plot xor --epoch 0 --title $x^$ -o a.svg")
    assert "<!-- $x^$ -->" in read_svg(tmp_path)


def test_saved_model_is_trained_only_on_request(tmp_path):
    run_cli("train xor --epochs 5 -o model.yaml")
    for options, epochs in ("", 5), ("--epochs 3", 8), ("--epoch 6", 6):
        run_cli(f"plot model.yaml --kind gradients {options} -o a.svg")
        assert f"after {epochs} epochs" in read_svg(tmp_path)
    result = run_cli("plot model.yaml --epoch 2 -o a.svg", status=2)
    assert "saved after epoch 5" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o a.jpg", ".png, .svg or .pdf"),
        ("-o nowhere/a.png", "directory nowhere does not exist"),
        ("-o a.png --around H1", "did you mean 'h1'"),
        ("-o a.png --folded", "no time steps"),
        ("-o a.png --sample 9", "the nearest is row 4"),
        ("-o a.png --kind error --around h1", "use it with --kind network"),
        ("-o a.png --paths 0", "from 1 to 6"),
        ("-o a.png --paths 2 --neuron x1", "x1 is an input"),
        ("-o a.png --paths 2 --row 0,1", "needs a target"),
        ("-o a.png --neuron h1", "add --paths"),
        ("-o a.png --value E", "use it with --kind history or surface"),
        ("-o a.png --kind activation --neuron x1", "x1 is an input"),
        ("-o a.png --kind history --value 'o(h9)'", "h9"),
        ("-o a.png --kind surface --value 'theta(h1)'", "needs 2 values, got 1"),
        ("-o a.png --kind surface --value 'theta(h1)' --value E", "E is not a parameter"),
        ("-o a.png --kind surface --value 'theta(h1)' --value 'bias(h1)'", "same parameter"),
        ("-o a.png --kind boundary --inputs x3", "there is no input 'x3'"),
    ],
)
def test_invalid_options_are_rejected_before_training(tmp_path, arguments, message):
    result = run_cli(f"plot xor --epochs 100000000 {arguments}", status=2)
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", KINDS)
def test_diverged_run_is_drawn_up_to_divergence(tmp_path, kind):
    (tmp_path / "steep.yaml").write_text(DIVERGING_SCENARIO)
    result = run_cli(f"plot steep.yaml --kind {kind} -o a.svg", status=1)
    assert "diverged" in result.stderr
    assert "</svg>" in read_svg(tmp_path)


@pytest.mark.parametrize("kind", KINDS)
def test_sigint_draws_completed_epochs(tmp_path, monkeypatch, kind):
    advance = Simulation.advance

    def advance_until_interrupt(sim, sample_count, engine="auto", progress=None, **options):
        def raise_sigint(sim):
            if not (stopped := progress(sim)) and len(sim.history) > 2:
                signal.raise_signal(signal.SIGINT)
            return stopped

        return advance(sim, sample_count, engine, progress and raise_sigint, **options)

    monkeypatch.setattr(Simulation, "advance", advance_until_interrupt)
    result = run_cli(f"plot xor --epochs 100000000 --kind {kind} -o a.svg", status=130)
    assert "drew the run up to epoch" in result.stderr
    assert "</svg>" in read_svg(tmp_path)


def test_legend_title_is_target_column_name(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,ripe\n" + "0.1,0.2,no\n0.7,0.9,yes\n0.3,0.1,no\n" * 3)
    run_cli("plot t.csv --epoch 1 --kind boundary -o a.svg")
    assert "<!-- ripe -->" in read_svg(tmp_path)


def test_around_accepts_neuron_label(tmp_path):
    run_cli("plot iris --epoch 0 --around x4 -o b.svg")
    run_cli("plot iris --epoch 0 --around petal_width -o a.svg")
    assert read_svg(tmp_path) == (tmp_path / "b.svg").read_text()


def test_around_collapses_neighbors_in_unrolled_connectome(tmp_path, shared):
    (tmp_path / "worm.yaml").write_text(f"""
        network:
          graph: {{file: {shared}/data/herm_full_edgelist.csv, repeats: sum}}
          inputs: [ASHL, PLML]
          outputs: [VA08, VB08]
          unroll: 5
    """)
    run_cli("plot worm.yaml --epoch 0 --around AVAL@3 -o a.svg")
    layout = lay_out(neurosim.load("worm.yaml").network, around="AVAL@3")
    assert [node.count > 1 for node in layout.nodes] == [False] * 25 + [True] * 2
    assert "every weight is shared" in read_svg(tmp_path)


def test_inputs_option_accepts_full_width_comma(tmp_path):
    run_cli("plot iris --epoch 0 --kind boundary --inputs x1，x4 -o a.svg")
    assert "<!-- petal_width -->" in read_svg(tmp_path)
