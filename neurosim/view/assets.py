"""Bundling of the files under static/, so that the page makes no network request for them."""

import base64
import hashlib
import html
import re
from importlib.resources import files

from neurosim.explain.render.html import bundle_katex_script, bundle_katex_stylesheet

STATIC_DIRECTORY = files("neurosim.view") / "static"

# The only forms of import and export that the files use.
IMPORT_PATTERN = re.compile(r'^import (\{[^}]*\}) from "\./(.*)";$', re.MULTILINE)
EXPORT_PATTERN = re.compile(r"^export (?=(?:const|function|class) (\w+))", re.MULTILINE)
CSS_IMPORT_PATTERN = re.compile(r'^@import "\./(.*)";$', re.MULTILINE)


def bundle_module(entry_point: str) -> str:
    """Return one ES module with KaTeX, the script `entry_point` and its dependencies."""
    scopes = "\n".join(_wrap_in_scope(name) for name in _find_dependencies(entry_point))
    return f"""{bundle_katex_script()}
const modules = {{}};
{scopes}
{_rewrite_imports(entry_point)}"""


def bundle_stylesheet() -> str:
    """Return the page's CSS and KaTeX's, scoped so that a notebook's formulas are unaffected."""
    page_css = CSS_IMPORT_PATTERN.sub(lambda line: _read_asset(line[1]), _read_asset("page.css"))
    return f"{bundle_katex_stylesheet('.neurosim')}\n{page_css}"


def build_document(title: str, entry_point: str, data: bytes = b"") -> str:
    """Return a self-contained HTML document.

    Parameters
    ----------
    title
        The page title, as plain text.
    entry_point
        The name of the script under static/ that starts the page.
    data
        Embedded as base64 in the element `#data`, for that script to read.
    """
    script = bundle_module(entry_point)
    digest = _encode_base64(hashlib.sha256(script.encode()).digest())
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "font-src data:; img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'"
    )
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{html.escape(title)} · neurosim</title>
<style>body {{ margin: 0; --neurosim-height: 100vh }}
{bundle_stylesheet()}</style>
</head>
<body>
<noscript>This page needs JavaScript.</noscript>
<script id="data" type="text/plain">{_encode_base64(data)}</script>
<script type="module">{script}</script>
</body>
</html>
"""


def _find_dependencies(name: str) -> list[str]:
    """Return the transitive imports of the script `name` in topological order."""
    imported = [file for _, file in IMPORT_PATTERN.findall(_read_asset(name))]
    return list(
        dict.fromkeys(
            dependency for file in imported for dependency in [*_find_dependencies(file), file]
        )
    )


def _wrap_in_scope(name: str) -> str:
    source = _rewrite_imports(name)
    exports = ", ".join(EXPORT_PATTERN.findall(source))
    body = EXPORT_PATTERN.sub("", source)
    return f'modules["{name}"] = (() => {{\n{body}return {{ {exports} }};\n}})();'


def _rewrite_imports(name: str) -> str:
    return IMPORT_PATTERN.sub(r'const \1 = modules["\2"];', _read_asset(name))


def _read_asset(name: str) -> str:
    return (STATIC_DIRECTORY / name).read_text(encoding="utf-8")


def _encode_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
