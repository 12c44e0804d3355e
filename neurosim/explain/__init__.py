"""Explain events as formulas with their values, in the `bias` or the `threshold` notation.

sim.finish_sample()                           # or stop at any event
explainer = Explainer.of(sim, "threshold")    # or Explainer(network, events, options)
explainer.summary(sim.events[-1])             # one line of text
explanation = explainer.neuron("h1")          # also: event, parameter, why, sample
as_text(explanation, digits=4)                # also: as_markdown, as_data, as_katex
as_latex([explanation])                       # several explanations; also: as_html, as_table
unfold(sim.network, sim.events, "h1")         # the paths of `why`, as numbers
"""

from neurosim.explain.explainer import DEFAULT_MAX_TERMS, Explainer
from neurosim.explain.formula import Equation, Explanation, Section
from neurosim.explain.notation import NOTATIONS, Notation, NotationName
from neurosim.explain.paths import Hop, Path, PathDecomposition, unfold
from neurosim.explain.render.documents import as_latex, as_markdown
from neurosim.explain.render.html import as_html
from neurosim.explain.render.json_data import as_data, as_katex, to_json_number
from neurosim.explain.render.table import as_table, format_columns
from neurosim.explain.render.tex import format_tex_symbol
from neurosim.explain.render.text import (
    DEFAULT_DIGITS,
    as_text,
    format_paragraphs,
    format_unicode_symbol,
)
from neurosim.explain.render.writer import escape_control_characters

__all__ = [
    "DEFAULT_DIGITS",
    "DEFAULT_MAX_TERMS",
    "NOTATIONS",
    "Equation",
    "Explainer",
    "Explanation",
    "Hop",
    "Notation",
    "NotationName",
    "Path",
    "PathDecomposition",
    "Section",
    "as_data",
    "as_html",
    "as_katex",
    "as_latex",
    "as_markdown",
    "as_table",
    "as_text",
    "escape_control_characters",
    "format_columns",
    "format_paragraphs",
    "format_tex_symbol",
    "format_unicode_symbol",
    "to_json_number",
    "unfold",
]
