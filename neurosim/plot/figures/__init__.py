"""The matplotlib figures: one module per kind of figure, and their shared helpers."""
