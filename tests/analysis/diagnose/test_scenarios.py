"""The bundled scenarios: those that fail by design, their fixes, and those that converge."""

import json
import re

import pytest

import neurosim
from neurosim.scenario import list_examples, read_scenario
from tests.helpers import run_cli

FAILING = {
    "vanishing": ["vanishing"],
    "exploding": ["diverged", "large-weights", "exploding"],
    "dead-relu": ["dead"],
    "overfit": ["overfitting"],
    "xor-perceptron": ["inseparable"],
    "xor-linear": ["affine"],
    "twins": ["twins"],
}


def get_kinds(*arguments, status=0):
    result = json.loads(
        run_cli("diagnose", *arguments, "--json", "--budget", 0.2, status=status).stdout
    )
    return [finding["kind"] for finding in result["findings"]]


@pytest.mark.parametrize("name", FAILING)
def test_a_failing_scenario_gets_its_own_diagnosis(name):
    assert get_kinds(name, status=int(name == "exploding")) == FAILING[name]


@pytest.mark.parametrize("name", FAILING)
def test_fix_in_scenario_description_removes_finding(name):
    fix_arguments = re.search(r"Cure: (.*)", read_scenario(name).spec.description)[1].split()
    assert get_kinds(name, *fix_arguments) == []
    result = json.loads(run_cli("train", name, *fix_arguments, "--json").stdout)
    if name == "overfit":
        overfitted = json.loads(run_cli("train", name, "--json").stdout)
        assert result["test"]["rmse"] < 0.6 * overfitted["test"]["rmse"]
    else:
        assert result["train"]["accuracy"] >= 0.95


@pytest.mark.parametrize("name", sorted(set(list_examples()) - set(FAILING)))
def test_converging_scenario_has_no_findings(name):
    assert get_kinds(name) == []


@pytest.mark.parametrize("name", ["vanishing", "dead-relu", "twins", "xor-linear", "exploding"])
def test_some_faults_show_before_training(name):
    assert FAILING[name][-1] in get_kinds(name, "--epoch", 0)


def test_a_network_that_cannot_be_trained_is_diagnosed():
    assert get_kinds("xor", "--set", "network.activation=step") == ["hidden-step"]


def test_a_saved_model_is_examined_as_it_is(tmp_path):
    model = tmp_path / "model.yaml"
    run_cli("train", "overfit", "-o", model)
    assert get_kinds(model) == ["overfitting"]
    assert "After 3,005 epochs" in run_cli("diagnose", model, "--epochs", 5, "--budget", 0).stdout
    assert "cannot go back" in run_cli("diagnose", model, "--epoch", 5, status=2).stderr


def test_saved_diverged_model_is_diagnosed(tmp_path):
    model = tmp_path / "model.yaml"
    assert "neurosim diagnose" in run_cli("train", "exploding", "-o", model, status=1).stderr
    assert get_kinds(model, status=1) == FAILING["exploding"]


def test_the_text_has_neurons_evidence_and_remedy():
    text = " ".join(run_cli("diagnose", "xor-perceptron").stdout.split())
    assert "Neurons y1 Evidence" in text
    assert "samples 2, 3 on one side and 1, 4 on the other" in text
    assert "Remedy Use more hidden neurons: accuracy 100.0%" in text


def test_sigmoid_layer_scales_delta_by_about_a_quarter():
    finding = neurosim.diagnose(neurosim.load("vanishing"), budget=0)[0]
    factors = [layer["factor"] for layer in finding.figures["layers"][1:]]
    assert len(factors) == 8
    assert all(0.1 < factor < 0.4 for factor in factors)
