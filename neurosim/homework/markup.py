"""The HTML that the forms and the feedback pages share."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from unicodedata import normalize

from neurosim.explain.render.html import build_html_document, escape_html
from neurosim.homework.roster import Student
from neurosim.values import Reference

_STYLESHEET = """
h1 { margin: 0; font-size: 1.6em }
h2 { margin: 1.1em 0 .3em; font-size: 1.15em; border-bottom: 1px solid #bbb }
p, ul { margin: .4em 0 }
small { color: #555 }
var { font: italic 1.2em Georgia, "Times New Roman", serif }
var :is(sub, sup) { font: normal .65em system-ui, sans-serif; line-height: 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15em 1.4em .15em .3em; text-align: left; overflow-wrap: anywhere }
tr { border-bottom: 1px solid #ddd; break-inside: avoid }
"""


def build_page(
    title: str,
    student: Student | None,
    parts: Iterable[str],
    stylesheet: str = "",
    script: str = "",
) -> bytes:
    """Return a document with `title`, the id and name of `student`, and the HTML `parts`."""
    header = f"<h1>{escape_html(title)}</h1>"
    if student:
        name, student_id = map(escape_html, (student.name, student.id))
        header += f"<p><bdi><strong>{name}</strong></bdi> id <bdi>{student_id}</bdi></p>"
        title = f"{title}: {student.id}"
    return build_html_document(
        title, "\n".join([header, *parts]), _STYLESHEET + stylesheet, script
    ).encode()


def format_paragraph(text: str) -> str:
    """Return the plain `text` as a paragraph."""
    return f"<p>{escape_html(text)}</p>"


def format_list(items: Iterable[str]) -> str:
    """Return the plain texts `items` as a list."""
    return f"<ul>{''.join(f'<li>{escape_html(item)}</li>' for item in items)}</ul>"


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table of HTML cells."""
    body = "\n".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows)
    return f"<table><thead><tr><th>{'</th><th>'.join(header)}</th></tr></thead>\n{body}</table>"


@cache
def format_label(reference: Reference, symbol: str | None) -> str:
    """Return the Unicode `symbol` with HTML subscripts, followed by the name of `reference`."""
    name = escape_html(str(reference))
    if symbol is None:
        return name
    symbol = escape_html(symbol)
    for tag, pattern in ("sub", "[₀-₉][₀-₉,]*"), ("sup", "⁽.*⁾"):
        symbol = re.sub(pattern, lambda m: f"<{tag}>{normalize('NFKC', m[0])}</{tag}>", symbol)  # noqa: B023
    return f"<var>{symbol}</var> <small>{name}</small>"
