import json
import re

import pytest

import neurosim
from neurosim import InputError, Network, Neuron, Simulation, check
from neurosim.analysis.check import create_exercise_simulation
from neurosim.scenario import parse_yaml, read_scenario
from neurosim.values import SampleValues, parse_reference
from tests.helpers import run_cli
from tests.networks import get_state_bytes, make_linear_network


def get_verdicts(report):
    return {graded.name: graded.verdict for graded in report.answers}


@pytest.mark.parametrize("name", ["mazur", "han-kamber", "negnevitsky"])
def test_published_figures_pass(name):
    result = run_cli("check", name)
    assert result.exit_code == 0
    assert re.search(r"All \d\d answers are right", result.stdout)


def test_mazurs_early_update_is_identified():
    steps = [
        {"values": {"w(i1, h1)": "0.149780716"}},
        {"epoch": 2, "values": {"E": "0.291027924"}},
    ]
    first = check("mazur", steps).first_mistake
    assert (first.name, first.epoch, first.mistakes) == ("E", 2, ["early-update"])


def test_early_update_is_identified_after_10000_updates():
    report = check("mazur", [{"epoch": 10001, "values": {"o(o1)": "0.015912196"}}])
    assert report.first_mistake.mistakes == ["early-update"]


@pytest.mark.parametrize(
    ("name", "written", "is_right"),
    [
        *(("delta(n4)", text, True) for text in ["-0.0087", "-0.0088", "-0.01", "-8.7e-3"]),
        *(("delta(n4)", text, True) for text in ["−0.0087", "-0,0087", "－０．００８７", "-.009"]),
        *(("delta(n4)", text, False) for text in ["0", "0.0", "-0", "0e9", "-0.008700", "-0.0089"]),
        ("z(n4)", "-0.7000", True),
        ("z(n4)", "-0.701", True),
        ("z(n4)", "-0.8", False),
        ("z(n4)", "-1", False),
        ("dw(x2, n4)", "0", True),
        ("o(x1)", "1", True),
        ("target(n6)", "0", False),
    ],
)
def test_an_answer_is_read_as_written(name, written, is_right):
    assert check("han-kamber", {name: written}).passed == is_right


@pytest.mark.parametrize(
    ("other_answer", "name", "written", "is_right"),
    [
        ("0.33", "dw(x1, n5)", "0", False),  # −0.0059
        ("0.33", "delta(n4)", "0", False),  # −0.0087
        ("0.3", "delta(n4)", "0", False),
        ("0.332", "delta(n4)", "0.0", False),
        ("0.3", "delta(n4)", "0.0", True),
        ("0.33", "delta(n4)", "0.00", True),
    ],
)
def test_a_zero_has_the_decimals_of_its_sheet(other_answer, name, written, is_right):
    assert check("han-kamber", {"o(n4)": other_answer, name: written}).passed == is_right


def test_only_a_zero_with_decimals_matches_a_small_value():
    assert [
        check(build_sum_simulation(0.0004), {"z(y1)": text}).passed for text in ("0.00", "0.0", "0")
    ] == [
        True,
        True,
        False,
    ]


def build_sum_simulation(*products):
    net = Network.from_matrices([[[p] for p in products]], None, "linear")
    return Simulation(net, [[1] * len(products)], [0])


@pytest.mark.parametrize(
    ("products", "written", "is_right"),
    [
        ([0.0004], "0.00", True),
        ([0.065, 0.055], "0.13", True),
        ([2.7], "3", True),
        ([2], "3", False),
        ([0.6], "1", False),
        ([0.97], "1", True),
        ([0.2], "0.3", False),
        ([0.105] * 4, "0.44", True),  # 0.11 four times
        ([0.105] * 4, "0.45", False),
        ([0.105] * 4, "0.40", False),
    ],
)
def test_tolerance_depends_on_written_digits(products, written, is_right):
    assert check(build_sum_simulation(*products), {"z(y1)": written}).passed == is_right


def test_explicit_tolerance_disables_product_rounding():
    assert not check(build_sum_simulation(*[0.105] * 4), {"z(y1)": "0.44"}, tolerance=0.001)


def test_informal_answer_syntax_is_accepted(tmp_path):
    lines = [
        "o(h1):0.5933",
        "o（h2）：0.5969",
        "E = 0.2984",
        "name = Ada",
        "o(o1) ≈ 0.751",
        "z(h1): 0.15 × 0.05 + 0.2 × 0.1 + 0.35 = 0.3775",
        "delta(h1): ≈ −0.0088",
        "dw(i1, h1): -2.19 × 10^-4",
    ]
    (tmp_path / "a.yaml").write_text("\n".join(lines), "utf-8")
    assert list(get_verdicts(check("mazur", tmp_path / "a.yaml")).values()) == ["right"] * 7


def test_a_mistake_that_the_right_answers_rule_out_is_not_named():
    doubled = {"dw(h1, o1)": "-0.082167"}  # the rate is ½
    assert check("mazur", doubled).first_mistake.mistakes == ["not-halved", "no-rate"]
    assert check("mazur", doubled | {"delta(o1)": "-0.138499"}).first_mistake.mistakes == [
        "no-rate"
    ]


def test_a_file_keeps_its_trailing_zeros(tmp_path):
    (tmp_path / "a.yaml").write_text("{o(n4): 0.330, o(n5): 0.52, w(x1, n4): 0.192}")
    verdicts = get_verdicts(check("han-kamber", tmp_path / "a.yaml"))
    assert verdicts == {"o(n4)": "wrong", "o(n5)": "right", "w(x1, n4)": "right"}


def test_propagated_error_has_verdict_follows():
    answers = {"w(h1, o1)": "0.1801", "delta(o1)": "-0.7414", "o(h1)": "0.5933", "E": None}
    assert list(get_verdicts(check("mazur", answers)).items()) == [
        ("o(h1)", "right"),
        ("E", "missing"),
        ("delta(o1)", "wrong"),
        ("w(h1, o1)", "follows"),
    ]


@pytest.mark.parametrize(
    ("name", "written", "mistake", "expected_text"),
    [
        ("delta(h1)", "-0.007294458", "early-update", "δ[h1] = o[h1]·(1 − o[h1])"),
        ("delta(o1)", "-0.741365070", "no-derivative", "δ[o1] = (y[o1] − o[o1])"),
        ("delta(o1)", "0.138498562", "sign", "--opposite-delta"),
        ("delta(o1)", "-0.161461", "wrong-derivative", "δ[o1] ="),
        ("o(h1)", "0.4067", "exponent-sign", "o[h1] ="),
        ("net(h1)", "0.3775", "net-for-z", "α[h1] ="),
        ("theta(h1)", "0.3500", "bias-threshold", "γ[h1] = -0.35"),
        ("grad(h1, o1)", "-0.082167", "sign", "∂MSE_d/∂ω[h1,o1] ="),
        ("dw(h1, o1)", "-0.082167", "no-rate", "Δω[h1,o1] = η"),
        ("E", "0.149186", "mean", "MSE_d = ½"),
    ],
)
def test_report_has_mistake_and_correct_equation(name, written, mistake, expected_text):
    report = check("mazur", {name: written})
    assert mistake in report.first_mistake.mistakes
    assert expected_text in str(report)


def test_omitted_skip_link_is_identified():
    links = [("x", "a", 0.5), ("a", "b", 2), ("a", "c", 3), ("b", "y", 1), ("c", "y", 1)]
    sim = Simulation(make_linear_network([*links, ("a", "y", 1)], ["y"]), [1], [0])
    assert check(sim, {"delta(a)": -18}).passed
    assert check(sim, {"delta(a)": -15}).first_mistake.mistakes == ["path-forgotten"]


@pytest.mark.parametrize(
    ("loss", "activation", "answers"),
    [
        ("cross_entropy", "sigmoid", {"o(y1)": "0.12", "o(y2)": "0.50", "E": "2.8134"}),
        ("softmax", "linear", {"p(y1)": "0.12", "E": "2.1203", "delta(y1)": "0.8800"}),
    ],
)
def test_log_loss_may_use_rounded_answer(loss, activation, answers):
    net = Network.from_matrices([[[-2, 0]]], None, activation)
    assert check(Simulation(net, [1], [[1, 0]], loss=loss), answers).passed


def test_opposite_delta_and_tolerance_are_applied():
    assert check("mazur", {"delta(o1)": "0.1385", "w(h1, o1)": "0.3589"}, opposite_delta=True)
    assert check("mazur", {"E": "0.29500"}, tolerance=0.01)
    assert not check("mazur", {"E": "0.3"}, tolerance=0.0001)


def test_huge_answer_is_wrong_without_overflow():
    report = check("mazur", {"o(o1)": "1e300", "E": "0.2984", "w(h1, o1)": "1e308"})
    assert list(get_verdicts(report).values()) == ["wrong", "right", "wrong"]


def test_check_does_not_modify_simulation_state():
    sim = neurosim.load("mazur")
    sim.step()
    before = get_state_bytes(sim)
    assert check(sim)
    assert not check(sim, {"E": "0.100"})
    assert get_state_bytes(sim) == before


def test_mid_sample_edit_is_replayed_at_its_position():
    sim = neurosim.load("mazur")
    for _ in range(3):
        sim.step()
    sim.network["h1"].weights["i1"] = 9.0
    later = sim.copy()
    later.train(2)
    assert check(sim, [{"epoch": 2, "values": {"E": f"{later.history.error[1]:.9f}"}}])
    with pytest.raises(InputError, match="in the middle of epoch 1"):
        check(sim, {"E": "0.2984"})


def test_neuron_subclass_raises_input_error():
    sim = neurosim.load("mazur")
    with pytest.raises(InputError, match="gradcheck"):
        check(sim.copy(sim.network.copy(type("Mine", (Neuron,), {}))), {"E": 1})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("E: 0.3\ndelta(h11): 1", "line 2: delta(h11): there is no neuron 'h11'; did you mean"),
        ("E: 0.3\no(h1): about 1", "line 2: o(h1): 'about 1' is not a number"),
        ("z(o1): 1,105", "'1,105' is not a number"),
        ("E: nan", "not a number"),
        ("w(i1, h1): 1\nw(i1,h1): 2", "line 2: w(i1,h1): w(i1, h1) is answered twice"),
        ("epoch: 2\nE: 0.3", "write a list of {epoch, sample, values}"),
        ("- {sample: 2, values: {E: 1}}", "there is no sample 2"),
        ("- {epoch: 1000000000000, values: {E: 1}}", "samples away"),
        ("seed: 1\nexpcet: {E: 1}", "did you mean 'expect'"),
        ("E: [1, 2]", "line 1"),
        ("", "there are no answers"),
        ("E = 0.3\nHomework 3\no(h1) = 0.6", "line 2: 'Homework 3' is not an answer"),
        ("E = 0.3\nloss = 0.3\no(h1) = 0.6", "line 2: loss"),
    ],
)
def test_invalid_sheet_reports_location_and_fix(text, message, tmp_path):
    (tmp_path / "a.yaml").write_text(text)
    result = run_cli("check", "mazur", tmp_path / "a.yaml", status=None)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def fill_in_sheet(sheet, scenario):
    seed = parse_yaml(sheet, "sheet")["seed"]
    sim = create_exercise_simulation(read_scenario(scenario), seed)
    values = SampleValues(sim.network, sim.finish_sample())

    def fill_line(blank):
        return f"{blank[0]} {values.evaluate(parse_reference(blank[1], sim.network)):.4f}"

    return re.sub(r"(?m)^  (\S.*):$", fill_line, sheet)


@pytest.mark.parametrize("notation", ["bias", "threshold"])
def test_sheet_is_solvable_from_its_given_values(notation, tmp_path):
    sheet = run_cli("exercise", "iris", "--hidden", "2", "--seed", 5, "--notation", notation).stdout
    assert set(parse_yaml(sheet, "sheet")["expect"].values()) == {None}
    given = dict(re.findall(r"(?m)^#   (.*) = (\S+)$", sheet))
    assert all(re.fullmatch(r"-?\d+(\.\d\d?)?", text) for text in given.values())
    net = sum(float(given[f"w(x{k}, h1)"]) * float(given[f"o(x{k})"]) for k in range(1, 5))
    name, value = ("net", net) if notation == "threshold" else ("z", net + float(given["bias(h1)"]))
    (tmp_path / "s.yaml").write_text(sheet.replace(f"{name}(h1):", f"{name}(h1): {value:.8f}"))
    result = run_cli("check", "iris", "--hidden", "2", tmp_path / "s.yaml", "--json", status=None)
    assert result.exit_code == 1
    assert [json.loads(result.stdout)[key] for key in ("right", "wrong")] == [1, 0]


def test_each_sheet_is_graded_with_its_own_seed(tmp_path):
    blank = {seed: run_cli("exercise", "xor", "--seed", seed).stdout for seed in (1, 2)}
    sheets = {
        "ada.yaml": fill_in_sheet(blank[1], "xor").replace("name:", "name: Ada"),
        "=broken.yaml": "seed: [",
        "bo.yaml": fill_in_sheet(blank[2], "xor"),
        "copied.yaml": fill_in_sheet(blank[1], "xor").replace("seed: 1", "seed: 2"),
        "idle.yaml": blank[2].replace(" E:", " E: ?").replace("z(h1):", "z(h1): no idea"),
    }
    for name, text in sheets.items():
        (tmp_path / name).write_text(text, "utf-8")
    result = run_cli("check", "xor", *sheets, "--csv", status=None)
    _, ada, broken, bo, copied, unanswered = result.stdout.splitlines()
    assert (ada, bo) == ("ada.yaml,1,passed,19,0,0,0,,,4,Ada", "bo.yaml,2,passed,19,0,0,0,,,4,")
    assert broken.startswith("'=broken.yaml,,unreadable")
    assert copied.startswith("copied.yaml,2,unreadable")
    assert unanswered == "idle.yaml,2,failed,0,0,0,19,,,,"
    assert result.exit_code == 2
    assert "=broken.yaml, line 1" in result.stderr
    assert run_cli("check", "xor", "ada.yaml", "bo.yaml", status=None).exit_code == 0
    for other in ["twins"], ["xor", "--rate", "0.1"]:
        assert (
            "exercise on 'xor' was generated from different values"
            in run_cli("check", *other, "ada.yaml", status=None).stderr
        )


def test_directory_is_graded_and_deleted_line_is_missing(tmp_path):
    assert "has no files" in run_cli("check", "xor", tmp_path, status=None).stderr
    sheet = fill_in_sheet(run_cli("exercise", "xor", "--seed", 1).stdout, "xor")
    (tmp_path / ".hidden").write_text("[")
    (tmp_path / "cut.txt").write_text(sheet[: sheet.index("  E:")], "utf-8")
    (cut,) = json.loads(run_cli("check", "xor", tmp_path, "--json", status=None).stdout)
    assert (cut["passed"], cut["right"], cut["missing"]) == (False, 6, 13)
    (tmp_path / "cut.txt").write_text(sheet.replace("seed: 1", ""), "utf-8")
    assert "has `asks` but no `seed`" in run_cli("check", "xor", tmp_path, status=None).stderr


def test_unsupported_exercise_requests_are_reported():
    assert "every seed has them" in run_cli("exercise", "mazur", "--seed", 1).stderr
    assert "the limit is 2,000" in run_cli("exercise", "digits", "--seed", 1, status=2).stderr
    assert "has no `expect` section" in run_cli("check", "xor", status=None).stderr
