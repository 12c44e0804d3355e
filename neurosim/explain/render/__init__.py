"""Render explanations as text, Markdown, LaTeX and JSON."""
