"""`trace -o` writes each format, and its HTML is typeset without a network."""

import shutil
from pathlib import Path

import pytest

from tests.helpers import run_cli
from tests.view.browser import CHROMIUM, launch_chromium


@pytest.mark.parametrize(
    ("suffix", "output_format"),
    [("txt", "text"), ("md", "markdown"), ("TEX", "latex"), ("json", "json")],
)
def test_file_equals_standard_output(suffix, output_format):
    assert run_cli(f"trace xor --steps 2 -o key.{suffix}").stdout == ""
    expected = run_cli(f"trace xor --steps 2 --format {output_format}").stdout
    assert Path(f"key.{suffix}").read_text("utf-8") == expected


def test_unknown_suffix_is_refused():
    assert "selects no format" in run_cli("trace xor -o key.pdf", status=2).stderr
    assert not Path("key.pdf").exists()


def test_input_files_are_not_overwritten():
    shutil.copy(Path(__file__).parents[2] / "scenarios" / "iris.csv", "table.txt")
    run_cli("train table.txt --epochs 1 -o model.json")
    for name in ("table.txt", "model.json"):
        content = Path(name).read_bytes()
        assert "choose another path" in run_cli(f"trace model.json -o {name}", status=2).stderr
        assert Path(name).read_bytes() == content


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium")
def test_html_is_typeset_offline_and_keeps_names_as_text():
    pytest.importorskip("playwright")
    name = "</div><script>window.isInjected=true</script>"
    scenario = run_cli("examples mazur").stdout.partition("expect:")[0]
    Path("named.yaml").write_text(scenario.replace("i1", name), "utf-8")
    with launch_chromium() as browser:
        page = browser.new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        for notation in ("threshold", "matrix"):
            run_cli(f"trace named.yaml --notation {notation} -o key.html")
            page.goto(Path("key.html").resolve().as_uri())
            assert page.locator(".katex-display").count() == page.locator("div.tex").count() > 5
            assert page.locator(".katex-error").count() == 0
            assert page.evaluate("document.querySelector('img').naturalWidth") > 0
            assert page.evaluate("window.isInjected") is None
            assert "0.358916" in page.inner_text("body")
    assert not errors and all(url.endswith("/key.html") for url in requests)
