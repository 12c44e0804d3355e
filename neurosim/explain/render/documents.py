"""Render explanations as Markdown or as a LaTeX document."""

import re
from collections.abc import Callable, Iterable, Iterator

from neurosim.explain.formula import Explanation
from neurosim.explain.render.tex import GREEK_COMMANDS, TexWriter
from neurosim.explain.render.text import DEFAULT_DIGITS
from neurosim.explain.render.writer import escape_control_characters

_EQUATION_WIDTH = 84
_LATEX_ESCAPES = {
    **{character: "\\" + character for character in "_%&#${}"},
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"},
    **{"<": "$<$", ">": "$>$", "|": "$|$", "→": r"$\to$", "×": r"$\times$", "…": r"\dots{}"},
    **{"₁": "$_1$", "∂": r"$\partial$"},
    **{letter: f"${command}$" for letter, command in GREEK_COMMANDS.items()},
}
_PREAMBLE = r"""\documentclass[fleqn]{article}
\usepackage[a4paper,margin=2cm]{geometry}
\usepackage{amsmath}
\allowdisplaybreaks
\setlength{\parindent}{0pt}
"""
_BEYOND_LATIN_1 = re.compile(r"[^\0-\xff]+")
# XeTeX silently omits a character that its font lacks, and the installed fonts are known only
# when the document is compiled. So the document selects the font for each run of characters.
_FONT_FALLBACK = r"""\usepackage{fontspec}
% \UnicodeText uses the first installed font that has all of its characters. Add your own here.
\newcommand{\FallbackFonts}{Noto Serif, DejaVu Serif, Times New Roman, DejaVu Sans,
  Noto Serif CJK SC, Noto Sans CJK SC, FandolSong-Regular.otf, Microsoft YaHei, Yu Gothic,
  Malgun Gothic, Nirmala UI, Songti SC, Apple SD Gothic Neo, Arial Unicode MS}
\ExplSyntaxOn
\clist_const:Nx \c_trace_fonts_clist {\FallbackFonts}
\seq_new:N \g_trace_families_seq
\seq_gput_right:Nx \g_trace_families_seq {\rmdefault}
\clist_map_inline:Nn \c_trace_fonts_clist {\IfFontExistsTF {#1} {
  \fontspec_set_family:Nnn \l_tmpa_tl {} {#1}
  \seq_gput_right:NV \g_trace_families_seq \l_tmpa_tl} {}}
\NewDocumentCommand \UnicodeText {m} {{
  \seq_map_inline:Nn \g_trace_families_seq {
    \fontfamily {##1} \selectfont \bool_set_true:N \l_tmpa_bool
    \str_map_inline:nn {#1} {
      \int_compare:nNnT {\iffontchar \font `####1 ~ 1 \else 0 \fi} = 0
        {\bool_set_false:N \l_tmpa_bool}}
    \bool_if:NT \l_tmpa_bool {\seq_map_break:}}
  \bool_if:NTF \l_tmpa_bool {#1}
    {\rmfamily \str_map_inline:nn {#1}
      {[U+\int_compare:nNnT {`##1} < {4096} {0} \int_to_Hex:n {`##1}]}}}}
\ExplSyntaxOff"""
# CommonMark has no mathematics: between `$$` it still reads escapes and emphasis. These are
# equivalent TeX tokens that it leaves unchanged.
_MARKDOWN_SAFE_TOKENS = {
    r"\,": r"\ ",
    r"\_": r"\underline{\ \ }",
    "_": " _ ",
}
# TeX reads `\\` and a space, whether or not CommonMark has removed one backslash.
# The alternative, \cr, is unknown to pandoc.
_MARKDOWN_ROW_BREAK = "\n" + r"\\\ "
_MARKDOWN_SYNTAX = re.compile(r"\\[^A-Za-z ]|[*<\[]")


def as_markdown(explanation: Explanation, digits: int = DEFAULT_DIGITS) -> str:
    """Render `explanation` as Markdown, with `digits` significant digits.

    Formulas are in `$$` blocks, which notebooks, GitHub and pandoc support.
    """

    def escape_text(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>#$&~|!@:]", r"\\\g<0>", escape_control_characters(text))

    styles = {
        "title": "## {}",
        "heading": "### {}",
        "name": "**{}**",
        "note": "*{}*",
    }
    return "\n\n".join(
        format_blocks(explanation, digits, styles, escape_text, _format_markdown_math)
    )


def _format_markdown_math(rows: str) -> str:
    """Return a `$$` block, or a `math` code block if a name has a character with no safe token."""
    tex = f"\\begin{{aligned}}\n{rows}\n\\end{{aligned}}"
    safe_tex = re.sub(r"\\.|_", lambda token: _MARKDOWN_SAFE_TOKENS.get(token[0], token[0]), tex)
    safe_lines = safe_tex.split(" \\\\\n")
    if any(map(_MARKDOWN_SYNTAX.search, safe_lines)):
        return f"```math\n{tex}\n```"
    return f"$$\n{_MARKDOWN_ROW_BREAK.join(safe_lines)}\n$$"


def as_latex(explanations: Iterable[Explanation], digits: int = DEFAULT_DIGITS) -> str:
    """Render `explanations` as a complete LaTeX document, with `digits` significant digits.

    Names with characters outside Latin-1 need XeLaTeX; pdfLaTeX shows their code points.
    """

    def escape_text(text: str) -> str:
        return escape_control_characters(text).translate(str.maketrans(_LATEX_ESCAPES))

    styles = {
        "title": r"\section*{{{}}}",
        "heading": r"\subsection*{{{}}}",
        "name": r"\par\textbf{{{}}}",
        "note": r"\emph{{{}}}",
    }
    format_math = "\\begin{{align*}}\n{}\n\\end{{align*}}".format
    blocks = (
        b for e in explanations for b in format_blocks(e, digits, styles, escape_text, format_math)
    )
    body = _BEYOND_LATIN_1.sub(r"\\UnicodeText{\g<0>}", "\n".join(blocks))
    return (
        f"{_PREAMBLE}{_build_unicode_preamble(body)}\\begin{{document}}\n{body}\n\\end{{document}}"
    )


def format_blocks(
    explanation: Explanation,
    digits: int,
    styles: dict[str, str],
    escape_text: Callable[[str], str],
    format_math: Callable[[str], str],
) -> Iterator[str]:
    """Yield the headings, captions and equation blocks of `explanation`."""

    def apply_styles(**texts: str) -> Iterator[str]:
        return (
            styles[style].format(escape_text(text.strip())) for style, text in texts.items() if text
        )

    yield from apply_styles(title=explanation.title, note=explanation.note)
    heading = ""
    for section in explanation.sections:
        if section.heading != heading:
            yield from apply_styles(heading=section.heading)
        heading = section.heading
        if caption := " ".join(apply_styles(name=section.title, note=section.note)):
            yield styles.get("caption", "{}").format(caption)
        if section.equations:
            yield format_math(TexWriter(digits).format_aligned(section.equations, _EQUATION_WIDTH))


def _build_unicode_preamble(body: str) -> str:
    """Return the preamble lines that the non-ASCII characters of `body` need."""
    if body.isascii():
        return ""
    code_points = sorted({ord(c) for run in _BEYOND_LATIN_1.findall(body) for c in run})
    declarations = [
        rf"\DeclareUnicodeCharacter{{{c:04X}}}{{\mbox{{[U+{c:04X}]}}}}" for c in code_points
    ]
    return "\n".join(
        [
            "% Compile with xelatex to see every name in its own script.",
            r"\usepackage{iftex}",
            r"\ifPDFTeX",
            r"\usepackage[T1]{fontenc}",
            r"\newcommand{\UnicodeText}[1]{#1}",
            *declarations,
            r"\else",
            _FONT_FALLBACK,
            "\\fi\n",
        ]
    )
