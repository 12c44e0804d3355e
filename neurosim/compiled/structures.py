"""The data that the kernel reads and writes.

Each neuron has a *slot*: its index in the arrays of z, o and δ. A *strip* is WIDTH consecutive
slots, one SIMD vector. A *panel* is up to four strips of consecutive neurons of one generation.
Vectors run across neurons and never along a sum, so every sum keeps the scheduler's order.

A strip's parameters are rows of WIDTH values: row 0 holds the thresholds, and the other rows hold
weights in the order of summation. There are two kinds of panel:

- In a *matrix panel*, the neurons are sums, and a row has one source for all of them. A missing
  link is a weight of 0.0 that never changes, and adding its product changes no bit. Panels with
  the same shared weights, such as the positions of a convolution, use one stored matrix.
- A *link panel* is one strip of any aggregation. Each lane of a row has its own source.
"""

from collections import namedtuple
from typing import Any, NamedTuple, cast

from neurosim.core import UPDATE_RULES, Hyperparameters

WIDTH = 8
TILE_SIZE = 4  # the number of sums that an inner loop keeps in registers
MAX_PANEL_SIZE = TILE_SIZE * WIDTH
ALL_LANES = 2**WIDTH - 1
MINUS_ONE_SLOT, ZERO_SLOT, FIRST_INPUT_SLOT = 0, 1, WIDTH  # the first two hold those constants
MATRIX = -1  # the `aggregation` of a matrix panel
MAX_DECAY_RATES = max(len(rule.decay_rates) for rule in UPDATE_RULES.values())

type Pointer = Any  # a NumPy array, which the kernel reduces to a pointer
type Vector = Any

# numba reads a named tuple, and Python reads the slots of a dataclass faster.
HyperparameterTuple = cast(Any, namedtuple)("HyperparameterTuple", Hyperparameters.__slots__)


class Panel(NamedTuple):
    """One record of `KernelPlan.panels`. A field that ends in `_start` is an array index."""

    slot: int  # of the first neuron
    size: int  # the number of neurons
    strip_count: int
    aggregation: int  # MATRIX, or the index in AGGREGATIONS of a link panel's aggregation
    row_count: int  # including the thresholds
    weight_start: int  # in `ParameterArrays.w`
    strip_stride: int  # from one strip's rows to the next strip's
    source_start: int  # in `KernelPlan.sources`: a slot for each row, or for each lane of each row
    first_hidden_row: int  # the sources of earlier rows are inputs, which need no δ
    use_start: int  # in `KernelPlan.uses`
    use_count: int  # the number of panels that use these weights if this is the first, or else 0
    mask_start: int  # in `KernelPlan.mask_slots`
    mask_end: int
    # Link panels only.
    input_start: int = 0  # in a sample's row of `Workspace.o`: x, and after δ is known, ∂z/∂w
    # Matrix panels only.
    active_start: int = 0  # in `Workspace.active_rows` and `active_sources`
    finds_active_rows: bool = False  # whether it fills those lists; if not, they are already valid
    hidden_slot: int = -1  # the source of `first_hidden_row` if the others follow it, or else −1
    transposed_start: int = 0  # in `Workspace.transposed`; 0 is a temporary area
    transposes: bool = True  # False if a later panel has transposed the same weights


class KernelPlan(NamedTuple):
    """The structure of a network."""

    panels: Any
    sources: Pointer
    uses: Pointer  # the `slot` and `source_start` of each panel, grouped by stored matrix
    activation_starts: Pointer  # by strip, an index into `activations`
    activations: Pointer  # pairs of an index in ACTIVATIONS and a bit for each lane that has it
    direct_bits: Pointer  # by strip: a bit for each lane; see `Loss.is_direct`
    mask_slots: Pointer  # of the neurons in `Wiring.masks`
    mask_offsets: Pointer
    input_mask_count: int
    ascending: Pointer  # 0, 1, 2, …
    descending: Pointer  # MAX_PANEL_SIZE − 1, …, 1, 0
    output_slots: Pointer
    input_count: int
    output_count: int
    loss: int  # the index in LOSSES
    normalizes_outputs: bool
    uses_targets: bool
    stride: int  # from one sample's row of a Workspace array to the next
    o_stride: int  # the same for `Workspace.o`, which also holds the inputs of link panels


class Workspace(NamedTuple):
    """The values of a *group*: consecutive samples that all use the same weights."""

    max_group_size: int
    net: Pointer
    z: Pointer
    o: Pointer
    derivative: Pointer
    error_sum: Pointer
    delta: Pointer
    predictions: Pointer  # a row for each sample, a column for each output
    output_z: Pointer
    error: Pointer
    active_rows: Pointer  # for each list of sources: a count, then the rows whose x is not 0
    active_sources: Pointer  # the source slot of each of those rows
    transposed: Pointer
    scratch: Pointer
    non_finite_flags: Pointer  # 0.0 until a z, o, E or δ is not finite, and then NaN


class ParameterArrays(NamedTuple):
    """The parameters and the optimizer's state.

    The panels' rows are followed by the *unpacked* thresholds and then the unpacked weights. They
    are recorded, or shared between different positions in panels. Their gradients are added one
    use at a time, and the panels hold copies of their values.
    """

    w: Pointer
    sums: Pointer
    state: Pointer  # an array like `w` for each of the rule's `state_names`
    trainable_bits: Pointer  # for each row of `w`, a bit for each lane that may change
    is_panel_trainable: Pointer
    needs_gradients: Pointer  # for each panel: whether a packed or unpacked parameter is trainable
    unpacked_start: int
    unpacked_threshold_rows: int
    size: int  # of `w`
    unpacked_steps: Pointer  # the latest Δw of each unpacked parameter
    unpacked_uses: Pointer  # for each use: the parameter, δ's slot, ∂z/∂w's index in o, the copy
    unpacked_use_count: int


class BatchUpdate(NamedTuple):
    """The values that are the same for all parameters while one group is processed."""

    rule: int  # the index in UPDATE_RULES
    weight_hyperparameters: Any
    threshold_hyperparameters: Any
    powers: tuple[float, ...]
    divisor: float  # 0.0 unless the group ends a batch
    has_sums: bool  # whether earlier samples of the batch have added to `sums`
    is_plain: bool  # whether Δw = η·δ·x for each sample


class SampleBuffer(NamedTuple):
    """Samples, and the order in which to process them."""

    inputs: Pointer
    targets: Pointer
    rows: Pointer
    length: int  # of `rows`
    mask_scales: Pointer  # for each of `rows`, a scale for each of `KernelPlan.mask_slots`
    mask_stride: int  # 0 if all rows have the same scales
