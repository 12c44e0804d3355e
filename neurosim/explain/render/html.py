"""Render explanations as a printable HTML document that makes no network request."""

import base64
import hashlib
import re
from collections.abc import Iterable
from functools import cache
from html import escape
from importlib.resources import files

from neurosim.explain.formula import Explanation, Quantity
from neurosim.explain.render.documents import format_blocks
from neurosim.explain.render.tex import format_tex_symbol
from neurosim.explain.render.text import DEFAULT_DIGITS
from neurosim.explain.render.writer import escape_control_characters

_KATEX_DIRECTORY = files("neurosim") / "view" / "static" / "vendor"
_FONT_FACE = re.compile(r"(@font-face\{[^}]*?src:)url\((.*?)\)[^}]*\}")
_TYPESET_SCRIPT = """
for (const element of document.querySelectorAll(".tex")) {
  const displayMode = element.tagName === "DIV";
  const options = { displayMode, fleqn: true, throwOnError: false, strict: false };
  katex.render(element.textContent, element, options);
}
// Paper has no scroll bar, so the print style shrinks a formula that is wider than the page.
document.body.getBoundingClientRect(); // a layout starts the loading of the fonts
document.fonts.ready.then(() => {
  const blocks = [...document.querySelectorAll("div.tex")];
  const widths = blocks.map((block) => {
    const width = block.querySelector(".katex-html > *")?.offsetWidth ?? 0;
    return width / parseFloat(getComputedStyle(block).fontSize) + 3; // in em, with the indent
  });
  blocks.forEach((block, index) => block.style.setProperty("--width", widths[index]));
});
"""
_STYLESHEET = """
@page { margin: 16mm }
body { max-width: 56rem; margin: 2rem auto; padding: 0 1rem; color: #111; background: #fff;
  font: 15px/1.45 system-ui, sans-serif }
h1, h2, h3, .caption { break-after: avoid }
h3 { margin: 1.4em 0 .4em; border-bottom: 1px solid #bbb }
.caption { margin: .8em 0 0 }
.caption em { color: #555 }
figure { margin: 1em 0; text-align: center }
figure img { max-width: 100%; max-height: 11cm }
div.tex { overflow: auto hidden; break-inside: avoid }
body .katex { font-size: 1.1em }
body .katex-display { margin: .4em 0 }
@media print {
  body { max-width: none; margin: 0; padding: 0; font-size: 10pt }
  div.tex { font-size: min(1em, 175mm / var(--width, 1)); overflow: visible }
}
"""


def as_html(
    explanations: Iterable[Explanation],
    digits: int = DEFAULT_DIGITS,
    title: str = "Worked solution",
    figure_svg: bytes | None = None,
) -> str:
    """Render `explanations` as a complete document, below `title` and the image `figure_svg`."""
    figure = format_html_figure(figure_svg, "The network") if figure_svg else ""
    body = "\n".join(format_html_explanation(explanation, digits) for explanation in explanations)
    return build_html_document(title, f"<h1>{escape_html(title)}</h1>\n{figure}\n{body}")


def build_html_document(title: str, body: str, stylesheet: str = "", script: str = "") -> str:
    """Return a self-contained document. KaTeX is embedded only if `body` has a formula.

    Parameters
    ----------
    title
        The title, as plain text.
    body
        Trusted HTML. The content of each element with `class="tex"` is typeset.
    stylesheet, script
        Additional CSS and JavaScript. The content security policy blocks every other script.
    """
    stylesheet = _STYLESHEET + stylesheet
    if 'class="tex"' in body:
        stylesheet = bundle_katex_stylesheet("body") + stylesheet
        script = bundle_katex_script() + _TYPESET_SCRIPT + script
    digest = _encode_base64(hashlib.sha256(script.encode()).digest())
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "font-src data:; img-src data:; base-uri 'none'; form-action 'none'"
    )
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{escape_html(title)}</title>
<style>{stylesheet}</style>
</head>
<body>
{body}
<script type="module">{script}</script>
</body>
</html>
"""


def format_html_explanation(explanation: Explanation, digits: int = DEFAULT_DIGITS) -> str:
    """Return `explanation` as a fragment for the body of `build_html_document`."""
    styles = {
        "title": "<h2>{}</h2>",
        "heading": "<h3>{}</h3>",
        "caption": '<p class="caption">{}</p>',
        "name": "<strong>{}</strong>",
        "note": "<em>{}</em>",
    }

    def format_math(rows: str) -> str:
        return rf'<div class="tex">\begin{{aligned}}{escape(rows)}\end{{aligned}}</div>'

    return "\n".join(format_blocks(explanation, digits, styles, escape_html, format_math))


def format_html_symbol(quantity: Quantity) -> str:
    """Return the symbol of `quantity` as an inline fragment for `build_html_document`."""
    return f'<span class="tex">{escape(format_tex_symbol(quantity))}</span>'


def format_html_figure(svg: bytes, description: str) -> str:
    """Return a fragment that embeds the image `svg`, with `description` as its alternative text."""
    source = f"data:image/svg+xml;base64,{_encode_base64(svg)}"
    return f'<figure><img alt="{escape_html(description)}" src="{source}"></figure>'


def escape_html(text: str) -> str:
    """Escape the markup and the control characters in `text`."""
    return escape(escape_control_characters(text))


@cache
def bundle_katex_script() -> str:
    """Return JavaScript that defines the constant `katex`, with its licence."""
    licence, source = (_read_katex_file(name) for name in ("LICENSE", "katex.min.js"))
    return f"""/* KaTeX
{licence}*/
const katex = ((module, exports) => {{
{source}
return module.exports;
}})({{}}, {{}});"""


@cache
def bundle_katex_stylesheet(selector: str) -> str:
    """Return KaTeX's CSS with embedded fonts, restricted to the descendants of `selector`."""
    css = _read_katex_file("katex.min.css")
    fonts = [
        f"{start}url(data:font/woff2;base64,{_encode_base64(font.read_bytes())})}}"
        for start, name in _FONT_FACE.findall(css)
        if (font := _KATEX_DIRECTORY / name).is_file()
    ]
    return "\n".join([*fonts, f"{selector}{{{_FONT_FACE.sub('', css)}}}"])


def _read_katex_file(name: str) -> str:
    return (_KATEX_DIRECTORY / name).read_text(encoding="utf-8")


def _encode_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
