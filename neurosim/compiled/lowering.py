"""Assign each neuron a slot and each parameter a position, and build the KernelPlan."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurosim.compiled.partition import LinkIndex, NeuronRange, partition_neurons
from neurosim.compiled.structures import (
    FIRST_INPUT_SLOT,
    MATRIX,
    MAX_PANEL_SIZE,
    MINUS_ONE_SLOT,
    TILE_SIZE,
    WIDTH,
    ZERO_SLOT,
    KernelPlan,
    Panel,
)
from neurosim.core import ACTIVATIONS, AGGREGATIONS, LOSSES, IndexArray, Loss, Network

MIN_ROWS_TO_SKIP = 16  # finding the zeros among fewer inputs costs more than it saves


def round_up(count: Any) -> Any:
    """Return `count` rounded up to a multiple of WIDTH."""
    return (count + WIDTH - 1) // WIDTH * WIDTH


@dataclass
class Storage:
    """The rows of parameters that one panel, or several matrix panels, use."""

    start: int
    row_count: int
    strip_stride: int
    size: int
    panels: list[int] = field(default_factory=list)
    use_counts: Any = None  # for each row of a matrix, the number of links or thresholds


class PanelLayout:
    """The positions of a network's neurons and parameters in the kernel's arrays.

    Attributes
    ----------
    slots
        Each neuron's slot, by index.
    weight_indices, derivative_indices
        For each of `Wiring.parameter_uses`, its index in `ParameterArrays.w`, and the index of its
        ∂z/∂w in a sample's row of `Workspace.o`.
    storages
        The areas of `ParameterArrays.w`, in order.
    active_rows, active_sources
        The initial values of those Workspace arrays.
    """

    def __init__(self, network: Network, loss: Loss) -> None:
        self._wiring = wiring = network.wiring
        self._links = links = LinkIndex(wiring)
        self._ranges = ranges = list(partition_neurons(wiring, links))
        sizes = np.array([wiring.input_count, *(end - start for start, end, _ in ranges)])
        first_slots = FIRST_INPUT_SLOT + np.cumsum([0, *round_up(sizes)])
        first_indices = np.cumsum(sizes) - sizes
        self.slots = np.arange(sizes.sum()) + np.repeat(first_slots[:-1] - first_indices, sizes)
        self._first_hidden_slot, self._slot_count = int(first_slots[1]), int(first_slots[-1])
        self._source_slots = np.append(self.slots, MINUS_ONE_SLOT)  # a threshold's source is −1
        self.weight_indices = np.empty_like(links.source)
        self.derivative_indices = self._source_slots[links.source]
        self.weight_count = 0
        self._o_size = self._slot_count
        self.storages: list[Storage] = []
        self._sources: dict[int, IndexArray] = {}  # by panel
        self._input_starts: dict[int, int] = {}  # by link panel
        # Where each parameter was first stored in a matrix: the storage, the row and the lane.
        self._first_positions = np.full((3, len(network.parameters)), -1)

        # Large panels come first, so that a convolution's border uses rows of the full kernel.
        use_counts = [(uses := links.get_uses(*r[:2])).stop - uses.start for r in ranges]
        for p in sorted(range(len(ranges)), key=lambda p: -use_counts[p]):
            (self._place_matrix if ranges[p].is_matrix else self._place_links)(p, ranges[p])
        self.transposed_size = MAX_PANEL_SIZE**2  # the temporary area
        self.plan = self._build_plan(network, loss)

    def _add_storage(self, row_count: int, allocated_rows: int, size: int) -> Storage:
        storage = Storage(self.weight_count, row_count, allocated_rows * WIDTH, size)
        self.weight_count += allocated_rows * round_up(size)
        self.storages.append(storage)
        return storage

    def _place_matrix(self, p: int, neurons: NeuronRange) -> None:
        start, end, _ = neurons
        links = self._links
        uses, sources = links.get_uses(start, end), links.get_sources(start, end)
        parameters, lanes = links.parameter[uses], links.target[uses] - start
        rows = np.searchsorted(sources, links.source[uses])
        if match := self._find_stored_matrix(parameters, rows, lanes, len(sources), end - start):
            storage, row_map = match
        else:
            # Rows of zeros follow, because tiles are transposed whole.
            storage = self._add_storage(len(sources), len(sources) + WIDTH - 1, end - start)
            row_map, storage.use_counts = (
                np.arange(len(sources)),
                np.bincount(rows, None, len(sources)),
            )
            self._first_positions[0, parameters] = len(self.storages) - 1
            self._first_positions[1:, parameters] = rows, lanes
        storage.panels.append(p)
        self._sources[p] = np.full(storage.row_count, ZERO_SLOT)
        self._sources[p][row_map] = self._source_slots[sources]
        strip_starts = storage.start + lanes // WIDTH * storage.strip_stride
        self.weight_indices[uses] = strip_starts + row_map[rows] * WIDTH + lanes % WIDTH

    def _find_stored_matrix(
        self, parameters: IndexArray, rows: IndexArray, lanes: IndexArray, row_count: int, size: int
    ) -> tuple[Storage, IndexArray] | None:
        """Return the storage of which this matrix is some whole rows, and those rows."""
        if len(parameters) == 0 or (index := self._first_positions[0, parameters[0]]) < 0:
            return None
        storage, (indices, stored_rows, stored_lanes) = (
            self.storages[index],
            self._first_positions[:, parameters],
        )
        row_map = np.zeros(row_count, np.intp)
        row_map[rows] = stored_rows
        is_match = (
            storage.size == size
            and (indices == index).all()
            and (stored_lanes == lanes).all()
            and (stored_rows == row_map[rows]).all()
            and (np.diff(row_map) > 0).all()
            and len(parameters) == storage.use_counts[row_map].sum()
        )
        return (storage, row_map) if is_match else None

    def _place_links(self, p: int, neurons: NeuronRange) -> None:
        start, end, _ = neurons
        uses = self._links.get_uses(start, end)
        sources, lanes = self._links.source[uses], self._links.target[uses] - start
        rows = np.where(sources < 0, 0, 1 + np.arange(len(lanes)) - np.searchsorted(lanes, lanes))
        row_count, positions = int(rows.max(initial=0)) + 1, rows * WIDTH + lanes
        storage = self._add_storage(row_count, row_count, end - start)
        storage.panels.append(p)
        self._sources[p] = np.full(row_count * WIDTH, ZERO_SLOT)
        self._sources[p][positions] = self._source_slots[sources]
        self.weight_indices[uses] = storage.start + positions
        self.derivative_indices[uses] = self._o_size + positions
        self._input_starts[p] = self._o_size
        self._o_size += row_count * WIDTH

    def _build_plan(self, network: Network, loss: Loss) -> KernelPlan:
        wiring = self._wiring
        sources = [self._sources[p] for p in range(len(self._ranges))]
        source_starts = np.cumsum([0, *map(len, sources)]).tolist()
        mask_slots = self.slots[list(wiring.masks)]
        panels: list[Any] = [None] * len(self._ranges)
        uses: list[int] = []
        for storage in self.storages:
            storage.panels.sort()
            for p, fields in zip(storage.panels, self._describe_backward_pass(storage)):
                start, end, is_matrix = self._ranges[p]
                slot, aggregation = int(self.slots[start]), wiring.neurons[start].aggregation
                mask_start, mask_end = mask_slots.searchsorted([slot, slot + storage.size])
                panels[p] = Panel(
                    slot=slot,
                    size=end - start,
                    strip_count=round_up(end - start) // WIDTH,
                    aggregation=MATRIX if is_matrix else list(AGGREGATIONS).index(aggregation.name),
                    row_count=storage.row_count,
                    weight_start=storage.start,
                    strip_stride=storage.strip_stride,
                    source_start=source_starts[p],
                    use_start=len(uses),
                    use_count=len(storage.panels) if p == storage.panels[0] else 0,
                    mask_start=mask_start,
                    mask_end=mask_end,
                    input_start=self._input_starts.get(p, 0),
                    **fields,
                )
                uses += slot, source_starts[p]
        self._assign_active_lists(panels)

        output_slots = self.slots[[wiring.index_by_name[name] for name in network.outputs]]
        is_direct = np.zeros(self._slot_count, bool)
        is_direct[output_slots] = [loss.is_direct(network[n].activation) for n in network.outputs]
        activation_starts, activations = self._list_activations()
        return KernelPlan(
            panels=np.array(panels, [(name, np.intp) for name in Panel._fields]),
            sources=np.concatenate([*sources, [ZERO_SLOT] * TILE_SIZE]).astype(np.int32),
            uses=np.array(uses, np.int32),
            activation_starts=activation_starts,
            activations=activations,
            direct_bits=np.packbits(is_direct, bitorder="little"),
            mask_slots=mask_slots,
            mask_offsets=np.array([mask.offset for mask in wiring.masks.values()], np.float64),
            input_mask_count=int(mask_slots.searchsorted(self._first_hidden_slot)),
            ascending=np.arange(max(panel.row_count for panel in panels), dtype=np.int32),
            descending=np.arange(MAX_PANEL_SIZE - 1, -1, -1, dtype=np.int32),
            output_slots=output_slots,
            input_count=wiring.input_count,
            output_count=len(output_slots),
            loss=list(LOSSES).index(loss.name),
            normalizes_outputs=loss.normalizes_outputs,
            uses_targets=loss.uses_targets,
            stride=_choose_stride(self._slot_count),
            o_stride=_choose_stride(self._o_size),
        )

    def _describe_backward_pass(self, storage: Storage) -> list[dict[str, Any]]:
        """Return the Panel fields that only the backward pass reads, for each use of `storage`."""
        sources = np.array([self._sources[p] for p in storage.panels])
        is_hidden = sources.reshape(len(sources), storage.row_count, -1) >= self._first_hidden_slot
        has_hidden_row = is_hidden.any(axis=(0, 2))
        if not has_hidden_row.any():
            return [{"first_hidden_row": storage.row_count}] * len(sources)
        first_row = int(has_hidden_row.argmax())
        if storage.use_counts is None:
            return [{"first_hidden_row": first_row}]
        has_hidden_source, transposed_start = is_hidden.any(axis=(1, 2)), 0
        if len(sources) > 1:
            transposed_start = self.transposed_size
            self.transposed_size += round_up(storage.row_count - first_row) * round_up(storage.size)
        is_consecutive = (np.diff(sources[:, first_row:]) == 1).all(axis=1)
        last_use = np.flatnonzero(has_hidden_source)[-1]
        return [
            {
                "first_hidden_row": first_row if has_hidden_source[k] else storage.row_count,
                "hidden_slot": sources[k, first_row] if is_consecutive[k] else -1,
                "transposed_start": transposed_start,
                "transposes": k == last_use,
            }
            for k in range(len(sources))
        ]

    def _assign_active_lists(self, panels: list[Panel]) -> None:
        """Give each matrix panel its lists of rows. Neighbors with the same sources share them."""
        wiring = self._wiring
        may_be_zero = np.ones(self._slot_count, bool)
        is_often_zero = {name: a.function(-1.0) == 0.0 for name, a in ACTIVATIONS.items()}
        may_be_zero[self.slots[wiring.input_count :]] = [
            is_often_zero[neuron.activation.name] or neuron.dropout > 0
            for neuron in wiring.neurons[wiring.input_count :]
        ]
        lists = [np.zeros((2, 0), np.intp)]
        start = end = 0
        for p, panel in enumerate(panels):
            if panel.aggregation != MATRIX:
                continue
            sources, skips_zeros = self._sources[p], False
            is_wide = panel.strip_count > 2 or panel.use_count == 1
            if not np.array_equal(sources, lists[-1][1, 1:]):
                skips_zeros = (
                    is_wide
                    and len(sources) > MIN_ROWS_TO_SKIP
                    and float(may_be_zero[sources].mean()) > 0.5
                )
                lists.append(np.empty((2, 1 + len(sources)), np.intp))
                lists[-1][:, 0], lists[-1][:, 1:] = len(sources), (range(len(sources)), sources)
                start, end = end, end + 1 + len(sources)
            panels[p] = panel._replace(active_start=start, finds_active_rows=skips_zeros)
        self.active_rows, self.active_sources = np.hstack(lists).astype(np.int32)

    def _list_activations(self) -> tuple[Any, Any]:
        """Return `KernelPlan.activation_starts` and `KernelPlan.activations`."""
        wiring, codes = self._wiring, {name: code for code, name in enumerate(ACTIVATIONS)}
        strips, lanes = np.divmod(self.slots[wiring.input_count :], WIDTH)
        code = [codes[neuron.activation.name] for neuron in wiring.neurons[wiring.input_count :]]
        keys, key_indices = np.unique(strips * len(codes) + code, return_inverse=True)
        bits = np.bincount(key_indices, 1 << lanes)
        starts = np.searchsorted(keys // len(codes), np.arange(self._slot_count // WIDTH + 1))
        return starts.astype(np.int32), np.column_stack([keys % len(codes), bits]).astype(
            np.uint8
        ).ravel()


def _choose_stride(size: int) -> int:
    """Add a spare vector, and make the vector count odd, so that rows use different cache sets."""
    return (size // WIDTH + 1 | 1) * WIDTH
