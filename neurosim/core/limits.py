"""The size of the largest network that a scenario or an imported model may describe."""

MAX_NEURONS = 1_000_000
MAX_LINKS = 4_000_000
