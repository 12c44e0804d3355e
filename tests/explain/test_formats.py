import html
import json
import re
import shutil
import string
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest

import neurosim
from neurosim import Network, Simulation
from neurosim.explain import (
    NOTATIONS,
    Explainer,
    as_katex,
    as_latex,
    as_markdown,
    as_text,
    format_columns,
)
from tests.helpers import run_cli
from tests.networks import make_mixed_simulation, make_random_simulation

NAMES = ["a_b^c", r"\input{x}", "50% & $#~", "<b>[`x`](y)", "隐藏 é", "l1\nl2\x1b[2J", "'\"|δ}"]
SPECIAL_NAME_COUNT = 6  # the number of leading explanations that use NAMES


def run_trace(*arguments):
    return run_cli("trace", *arguments, status=None)


@pytest.fixture(scope="module")
def explanations():
    """Return explanations with each kind of formula, and with special characters in names."""
    net = Network()
    net.add_input(NAMES[0], label=NAMES[1])
    for source, name in pairwise(NAMES):
        net.add_neuron(name, label=name)
        net.link(source, name, share=NAMES[2])
    net.set_outputs(NAMES[-1:])
    results = []
    simulations = [make_random_simulation(seed, batch=1) for seed in range(3)] + [
        make_mixed_simulation(seed, ["gelu", "silu", "abs", "gaussian", "sin"], batch=1, **options)
        for seed, options in enumerate(
            [{"optimizer": "adamw", "l1": 0.1, "l2": 0.1, "clip": 1}, {"loss": "output"}, {}, {}]
        )
    ]
    for sim in [Simulation(net, [1], [0]), *simulations]:
        sim.finish_sample("literal")
        source, target = next(iter(sim.network.graph.edges))
        for notation in NOTATIONS:
            explainer = Explainer.of(sim, notation, terms=2)
            results += (
                explainer.sample(1, 1),
                explainer.why(target),
                explainer.parameter(source, target),
            )
    for name in ("han-kamber", "iris", "vanishing"):  # layered, so with numeric subscripts
        sim = neurosim.load(name, {"training.l2": 0.1})
        sim.finish_sample("literal")
        explainer = Explainer.of(sim, "threshold", terms=3, opposite_delta=True)
        results += explainer.sample(1, 1), explainer.explain_matrices(1, 1)
    return results


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_and_fits_the_page(explanations, tmp_path):
    for part in explanations[:SPECIAL_NAME_COUNT], explanations[SPECIAL_NAME_COUNT:]:
        (tmp_path / "trace.tex").write_text(as_latex(part), "utf-8")
        command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "trace.tex"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True)
        assert result.returncode == 0, result.stdout[-2000:]
    widths = re.findall(rb"Overfull \\hbox \(([\d.]+)pt", result.stdout)
    assert max(map(float, widths), default=0) < 20  # well within the margin


def explain_chain(names):
    """Return the explanation of one sample of a chain of neurons with these names."""
    net = Network()
    net.add_input(names[0])
    for source, name in pairwise(names):
        net.add_neuron(name)
        net.link(source, name)
    net.link(names[0], names[-1])  # not layered, so the subscripts are the names
    net.set_outputs(names[-1:])
    sim = Simulation(net, [1], [0])
    sim.finish_sample("literal")
    return Explainer.of(sim).sample(1, 1)


def extract_formulas(markdown):
    return re.findall(r"(?ms)^(?:\$\$|```math)\n(.*?)\n(?:\$\$|```)$", markdown)


@pytest.mark.skipif(not shutil.which("cmark-gfm"), reason="needs cmark-gfm")
def test_commonmark_preserves_formulas(explanations):
    names = [f"{sign}a{sign}" for sign in string.punctuation] + ["www.a.org", "&amp;", "вес"]
    chains = [explain_chain(["x", name, "y"]) for name in names]
    markdown = "\n\n".join(map(as_markdown, [*explanations, *chains]))
    command = ["cmark-gfm", "-e", "table", "-e", "strikethrough", "-e", "autolink"]
    page = subprocess.check_output(command, input=markdown, encoding="utf-8")
    pattern = r'(?s)(?:<p>\$\$\n|<code class="language-math">)(.*?)\n(?:\$\$</p>|</code>)'
    expected = [tex.replace(r"\\\ ", r"\\ ") for tex in extract_formulas(markdown)]  # row breaks
    assert list(map(html.unescape, re.findall(pattern, page))) == expected != []


def test_common_names_use_dollar_delimiters():
    assert "```" not in as_markdown(explain_chain(["sepal_length (cm)", "h-1.2", "вес"]))


@pytest.mark.skipif(
    not all(map(shutil.which, ["xelatex", "pdftotext", "fc-list"])),
    reason="needs xelatex, pdftotext and fc-list",
)
def test_xelatex_omits_no_character(tmp_path):
    languages = {"вес": "ru", "고양이": "ko", "隐藏": "zh-cn", "ねこ": "ja", "kočka": "cs"}
    document = as_latex([explain_chain(["x", *languages, "\N{LINEAR B SYLLABLE B008 A}"])])
    (tmp_path / "trace.tex").write_text(document, "utf-8")
    command = ["xelatex", "-interaction=nonstopmode", "trace.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stdout[-2000:]
    assert b"Missing character" not in (tmp_path / "trace.log").read_bytes()
    text = subprocess.check_output(["pdftotext", "trace.pdf", "-"], cwd=tmp_path, encoding="utf-8")
    assert "[U+10000]" in text  # no listed font has Linear B
    for name, language in languages.items():
        families = subprocess.check_output(["fc-list", f":lang={language}", "family"], text=True)
        if re.search("DejaVu Serif|Noto Serif CJK SC", families):
            assert "".join(text.split()).count(name) > 5  # two headings; the rest are subscripts


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_katex_parses_every_formula(explanations):
    katex = next(Path(neurosim.__file__).parent.glob("view/static/**/katex.min.js"))
    script = """
        const katex = require(process.argv[1]), options = {displayMode: true, strict: false};
        options.trust = (context) => context.command === "\\\\htmlData";
        for (const tex of JSON.parse(require("fs").readFileSync(0)))
            katex.renderToString(tex, options);
    """
    formulas = [section["tex"] for e in explanations for section in as_katex(e)["sections"]]
    formulas += (tex for e in explanations for tex in extract_formulas(as_markdown(e)))
    command = ["node", "-e", script, katex]
    result = subprocess.run(command, input=json.dumps(formulas), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-2000:]


def test_names_are_escaped(explanations):
    for explanation in explanations[:SPECIAL_NAME_COUNT]:
        assert "\x1b" not in as_text(explanation)
        assert r"\input" not in as_latex([explanation])
        assert not re.search(r"(?<!\\)(<b|\]\(y)", as_markdown(explanation))


def test_each_term_is_tagged_with_its_link():
    sim = neurosim.load("mazur")
    sim.finish_sample()
    page = as_katex(Explainer.of(sim).neuron("h1"))
    tex = " ".join(section["tex"] for section in page["sections"])
    assert rf"\htmlData{{link={page['links'].index(['i2', 'h1'])}}}{{0.2 \times 0.1}}" in tex
    assert rf"\htmlData{{link={page['links'].index(['h1', 'o2'])}}}{{0.0380982 \times 0.5}}" in tex
    assert rf"\htmlData{{link={page['links'].index([None, 'h1'])}}}{{0.35}}" in tex


def test_columns_are_aligned_with_wide_and_combining_characters():
    rows = format_columns([["name", "x"], ["隐藏", "1"], ["e\u0301", "2"]]).splitlines()
    assert rows[2:] == ["隐藏  1", "e\u0301     2"]


def test_text_gives_symbols_then_numbers_then_the_result():
    assert (
        "    δ[h1] = o[h1]·(1 − o[h1])·(δ[o1]·ω[h1,o1] + δ[o2]·ω[h1,o2])\n"
        "          = 0.59327 × (1 − 0.59327) × (-0.138499 × 0.4 + 0.0380982 × 0.5)\n"
        "          = 0.241301 × (-0.0363503) = -0.00877135\n"
    ) in run_trace("mazur").stdout


def test_long_sums_are_broken_between_terms():
    lines = run_trace("spirals").stdout.splitlines()
    assert max(map(len, lines)) <= 100
    assert any(line.lstrip().startswith("+ ") for line in lines)


def test_table_has_one_row_per_sample():
    header, _, *rows = run_trace("and", "--steps", "5", "--format", "table").stdout.splitlines()
    assert len(rows) == 5
    third = dict(zip(header.split(), rows[2].split()))
    assert (third["δ[y]"], third["ω[x1,y]"]) == ("-1", "0.2")


def test_error_at_epoch_10000_matches_mazur():
    (step,) = json.loads(run_trace("mazur", "--epoch", "10000", "--format", "json").stdout)
    assert (step["epoch"], step["sample"]) == (10000, 1)
    assert step["values"]["E"] == pytest.approx(0.0000351085, abs=1e-10)


def test_trace_follows_shuffled_training_order():
    (step,) = json.loads(
        run_trace("iris", "--epoch", "3", "--sample", "7", "--format", "json").stdout
    )
    sim = neurosim.load("iris")
    sim.advance(2 * sim.schedule.size + 7, "literal")
    assert step["values"]["w(x1, h1)"] == sim.network["h1"].weights["x1"]


def test_diverging_sample_is_traced_until_failure():
    result = run_trace(
        "exploding", "--steps", "2000", "--terms", "1", "--rate", "1e150", "--format=json"
    )
    assert result.exit_code == 1
    assert {"inf", "-inf", "nan"} & set(json.loads(result.stdout)[-1]["values"].values())
    assert "training diverged" in result.stderr


def test_trace_resumes_saved_model(tmp_path):
    sim, model = neurosim.load("xor"), str(tmp_path / "model.yaml")
    sim.train(3)
    neurosim.save(sim, model)
    assert run_trace(model).stdout == run_trace("xor", "--epoch", "4").stdout
    assert "epoch 2, sample 1 is past" in run_trace(model, "--epoch", "2").stderr
    rejected = run_trace(model, "--sample", "5")
    assert (rejected.exit_code, rejected.stdout) == (2, "")
    assert "an epoch has 1 to 4" in rejected.stderr


def test_untrainable_network_traces_forward_pass():
    result = run_trace("xor", "--set", "network.activation=step")
    assert "MSE_d =" in result.stdout
    assert result.exit_code == 2
    assert "is a step" in result.stderr


def test_large_network_is_abridged_unless_full_is_set(monkeypatch):
    def trace_iris(*options):
        return run_trace("iris", "--hidden", "12", *options)

    full_output = trace_iris().stdout
    monkeypatch.setattr("neurosim.cli.trace.MAX_FULL_TRACE_LINKS", 10)
    abridged = trace_iris()
    assert "(2 smaller terms)" in abridged.stdout and "--full" in abridged.stderr
    assert (
        trace_iris("--full").stdout == full_output
        and "smaller" not in trace_iris("--format", "json").stdout
    )
    assert trace_iris("--full", "--terms", "3").exit_code == 2
