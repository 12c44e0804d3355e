"""Copy parameters and optimizer state between the core's table and the kernel's arrays."""

from array import array
from collections.abc import Sequence

import numpy as np

from neurosim.compiled.lowering import PanelLayout, round_up
from neurosim.compiled.structures import WIDTH, ParameterArrays
from neurosim.core import FloatArray, Network, OptimizerState


def allocate_aligned(count: int) -> FloatArray:
    """Return zeros that start on a cache line, so that no vector spans two lines."""
    storage = np.zeros(count + WIDTH)
    return storage[-storage.__array_interface__["data"][0] % 64 // 8 :][:count]


class ParameterBuffers:
    """The kernel's ParameterArrays, for one choice of frozen and recorded parameters.

    Attributes
    ----------
    storage_indices
        For each parameter, the index in `arrays.w` at which the kernel updates it.
    """

    def __init__(
        self,
        network: Network,
        layout: PanelLayout,
        state_names: Sequence[str],
        frozen: bytes,
        recorded: Sequence[int],
    ) -> None:
        self.key = frozen, tuple(recorded)
        _, targets, parameters = network.wiring.parameter_uses
        is_frozen = np.frombuffer(frozen, bool)
        is_threshold = np.array(network.parameters.is_threshold, bool)
        # A parameter without a use stays in a spare row after the panels.
        self.storage_indices = indices = np.full(len(frozen), layout.weight_count)
        indices[parameters] = layout.weight_indices
        is_unpacked = np.zeros(len(frozen), bool)
        is_unpacked[parameters[indices[parameters] != layout.weight_indices]] = True
        is_unpacked &= ~is_frozen
        is_unpacked[list(recorded)] = True
        bounds = [layout.weight_count + WIDTH]
        for members in (is_unpacked & is_threshold, is_unpacked & ~is_threshold):
            indices[members] = bounds[-1] + np.arange(members.sum())
            bounds.append(bounds[-1] + int(round_up(members.sum())))
        unpacked_start, unpacked_weight_start, size = bounds
        self._constants = np.flatnonzero(is_frozen | (indices == layout.weight_count))
        self._used_frozen = np.unique(parameters[is_frozen[parameters]])
        is_copy = indices[parameters] != layout.weight_indices
        self._copy_indices, self._copy_parameters = (
            layout.weight_indices[is_copy],
            parameters[is_copy],
        )

        is_trainable, needs_gradient = np.zeros((2, size), bool)
        is_trainable[indices[~is_frozen]] = True
        needs_gradient[layout.weight_indices[~is_frozen[parameters]]] = True
        is_panel_trainable, needs_gradients = np.zeros((2, len(layout.plan.panels)), np.uint8)
        for storage in layout.storages:
            area = slice(
                storage.start,
                storage.start + storage.strip_stride * round_up(storage.size) // WIDTH,
            )
            is_panel_trainable[storage.panels[0]] = is_trainable[area].any()
            needs_gradients[storage.panels[0]] = needs_gradient[area].any()
            # A lane without a neuron has δ = 0 and never changes, so it needs no masked store.
            last_strip = is_trainable[area][-storage.strip_stride :].reshape(-1, WIDTH)
            last_strip[:, (storage.size - 1) % WIDTH + 1 :] = True

        uses = (
            indices[parameters],
            layout.slots[targets],
            layout.derivative_indices,
            layout.weight_indices,
        )
        is_unpacked_use = is_unpacked[parameters]
        state = allocate_aligned(len(state_names) * size)
        self._state_rows = dict(zip(state_names, state.reshape(len(state_names), size)))
        self.arrays = ParameterArrays(
            w=allocate_aligned(size),
            sums=allocate_aligned(size),
            state=state,
            trainable_bits=np.packbits(is_trainable, bitorder="little"),
            is_panel_trainable=is_panel_trainable,
            needs_gradients=needs_gradients,
            unpacked_start=unpacked_start,
            unpacked_threshold_rows=(unpacked_weight_start - unpacked_start) // WIDTH,
            size=size,
            unpacked_steps=allocate_aligned(size - unpacked_start + WIDTH),
            unpacked_uses=np.stack([field[is_unpacked_use] for field in uses], 1).astype(np.int32),
            unpacked_use_count=int(is_unpacked_use.sum()),
        )

    def load_values(self, values: array[float]) -> None:
        """Copy the parameters' `values` into the kernel's array."""
        view = np.frombuffer(values)
        self.arrays.w[self.storage_indices] = view
        self.arrays.w[self._copy_indices] = view[self._copy_parameters]

    def load_state(self, state: OptimizerState, with_sums: bool) -> None:
        """Copy `state` into the kernel's arrays. The sums are skipped unless `with_sums`."""
        self.load_values(state.values)
        if with_sums:
            self.arrays.sums[self.storage_indices] = np.frombuffer(state.sums)
        for name, row in self._state_rows.items():
            row[self.storage_indices] = np.frombuffer(state.variables[name])

    def read_state(
        self, start: OptimizerState, with_sums: bool, has_batch_ended: bool
    ) -> OptimizerState | None:
        """Return `start` as the kernel has changed it, or None if a value is not finite."""
        values, sums = self._read(self.arrays.w, start.values), start.sums
        if with_sums:
            sums = self._read(self.arrays.sums, sums)
            if has_batch_ended:
                np.frombuffer(sums)[self._used_frozen] = 0.0
        rows = self._state_rows.items()
        variables = {name: self._read(row, start.variables[name]) for name, row in rows}
        changed = [values, *[sums] * with_sums, *variables.values()]
        if not all(np.isfinite(part).all() for part in changed):
            return None
        return start._replace(values=values, sums=sums, variables=variables)

    def _read(self, source: FloatArray, previous: array[float]) -> array[float]:
        """Return `source` in table order, with the `previous` value of each constant parameter."""
        result = previous[:]
        view = np.frombuffer(result)
        source.take(self.storage_indices, out=view, mode="clip")
        view[self._constants] = np.frombuffer(previous)[self._constants]
        return result
