"""Size limits of a scenario. Larger input is rejected before memory is allocated for it."""

from neurosim.core import limits
from neurosim.training import options

MAX_FILE_BYTES = 500_000_000
MAX_NESTING_DEPTH = 32
MAX_ALIASED_VALUES = 1_000_000
MAX_NEURONS = limits.MAX_NEURONS
MAX_LINKS = limits.MAX_LINKS
MAX_EPOCHS = options.MAX_EPOCHS
MAX_REPORTED_ISSUES = 20
