"""Colors of the figures and the page, from the color-blind-safe sets of Okabe-Ito and Paul Tol.

Blue is always positive and vermilion negative. Classes also need distinct markers, because
`CLASSES` repeats after ten classes.
"""

POSITIVE = "#0072b2"
NEGATIVE = "#d55e00"
ZERO = "#f7f7f7"
DIVERGING = (NEGATIVE, ZERO, POSITIVE)

FORWARD = "#009e73"  # an activation in flight
BACKWARD = "#aa3377"  # a δ in flight
CURRENT = "#f0c800"  # the neuron of the latest event

TRAIN = POSITIVE
TEST = "#e69f00"
CLASSES = (
    *("#e69f00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9"),
    *("#d55e00", "#999933", "#332288", "#882255", "#777777"),
)

FOREGROUND = "#1f2430"
MUTED = "#667085"
OUTLINE = "#c9ced6"
PANEL = "#f1f3f6"
BACKGROUND = "#ffffff"


def as_dict() -> dict[str, str | tuple[str, ...]]:
    """Return every color by its lowercase name, as JSON-serializable data."""
    return {name.lower(): value for name, value in globals().items() if name.isupper()}
