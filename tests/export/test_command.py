from contextlib import nullcontext

import networkx as nx
import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from neurosim import load
from tests.helpers import run_cli

X = [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]


def test_export_trains_before_writing():
    run_cli("export xor --seed 1 -o xor.onnx")
    (outputs,) = ReferenceEvaluator("xor.onnx").run(None, {"input": np.array(X, "f8")})
    assert outputs.round().ravel().tolist() == [0, 1, 1, 0]


def test_saved_model_is_exported_without_its_table(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1.5,2\n2.5,4.5\n3,6\n4,8.5\n5.5,11\n")
    run_cli("train t.csv --epochs 2 -o m.yaml")
    (tmp_path / "t.csv").unlink()
    assert "after epoch 2" in run_cli("export m.yaml -o m.graphml").stderr
    weight = nx.read_graphml("m.graphml").edges["x1", "h1"]["weight"]
    assert weight == load("m.yaml").network["h1"].weights["x1"]


def test_source_graph_is_not_overwritten(tmp_path):
    run_cli("export xor --epochs 0 -o net.graphml")
    (tmp_path / "s.yaml").write_text("network: {graph: {file: net.graphml}}")
    assert "choose another path" in run_cli("export s.yaml -o ./net.graphml", status=2).stderr
    assert "untrained" in run_cli("export s.yaml -o net.dot").stderr


def test_a_diverged_run_writes_nothing(tmp_path):
    run_cli("export exploding -o net.onnx", status=1)
    assert not list(tmp_path.iterdir())


def test_sample_option_reduces_html_size(tmp_path):
    run_cli("export xor --epochs 3 -o all.html")
    run_cli("export xor --epochs 3 -o one.html --sample 2:1 --notation threshold")
    assert 0 < (tmp_path / "one.html").stat().st_size < (tmp_path / "all.html").stat().st_size


def test_html_export_reports_progress(monkeypatch):
    status_lines = []
    monkeypatch.setattr(
        "neurosim.cli.common.open_status_line", lambda: nullcontext(status_lines.append)
    )
    run_cli("export xor --epochs 3 -o xor.html")
    assert {line.partition(",")[0] for line in status_lines} == {
        "epoch 1/3",
        "epoch 2/3",
        "epoch 3/3",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o net.onx", "did you mean '.onnx'"),
        ("-o net", "choose from .html"),
        ("-o nowhere/net.dot", "cannot write"),
        ("-o net.dot --float32", "is for .onnx"),
        ("-o net.onnx --sample 1:1", "is for .html"),
        ("-o net.html --sample 1", "EPOCH:SAMPLE"),
    ],
)
def test_invalid_options_are_rejected(arguments, message):
    assert message in run_cli(f"export xor {arguments}", status=2).stderr
