"""The optimizer: sums each parameter's gradients over a batch, then applies an update rule."""

from array import array
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import mul
from typing import Any, NamedTuple

from neurosim.core.parameters import Parameter, ParameterTable
from neurosim.core.update_rules import Hyperparameters, State, UpdateRule, descent_direction


class OptimizerConfig(NamedTuple):
    """The options of an Optimizer."""

    rule: UpdateRule
    hyperparameters: Hyperparameters
    average: bool = False  # whether a batch's sum is divided by the batch size


class OptimizerState(NamedTuple):
    """A copy of everything that training changes. Arrays are indexed like the ParameterTable."""

    values: array[float]
    frozen: bytes
    sums: array[float]
    rule_name: str
    variables: Mapping[str, array[float]]  # by the rule's `state_names`
    powers: tuple[float, ...]

    @property
    def byte_count(self) -> int:
        """The memory that the arrays take."""
        arrays = self.values, self.sums, *self.variables.values()
        return len(self.frozen) + sum(values.itemsize * len(values) for values in arrays)


class Optimizer:
    """Applies `config.rule` to the parameters in `table`, and stores the rule's state."""

    variables: dict[str, array[float]]  # by the rule's `state_names`
    powers: tuple[float, ...]  # β^t for each of the rule's `decay_rates`

    def __init__(self, table: ParameterTable, config: OptimizerConfig) -> None:
        self.table = table
        self.config = config
        self.sums = array("d")  # Σδ·x of the current batch
        self.divisor: float | None = None  # of the sums; None unless this sample ends a batch
        self._remaining_uses: dict[int, int] = {}
        self.set_rate(config.hyperparameters.rate)
        self._reset_rule_state()

    def set_rate(self, rate: float) -> None:
        """Use this learning rate from the next update on."""
        self.hyperparameters = replace(self.config.hyperparameters, rate=rate)
        self._threshold_hyperparameters = self.hyperparameters.without_penalty()
        self._is_regularized = self.hyperparameters != Hyperparameters(
            rate, self.hyperparameters.momentum
        )

    def begin_update(self, batch_size: int | None, shared_use_counts: Mapping[int, int]) -> None:
        """Prepare the updates of one sample.

        Parameters
        ----------
        batch_size
            The size of the batch if this sample ends it, or else None.
        shared_use_counts
            The number of uses of each shared parameter, by index.
        """
        self.divisor, self._remaining_uses = None, {**shared_use_counts}
        if batch_size is not None:
            self.divisor = float(batch_size) if self.config.average else 1.0
            if self.powers:
                self.powers = tuple(map(mul, self.powers, self.config.rule.decay_rates))

    def apply_gradients(
        self, parameters: Sequence[Parameter], gradients: Sequence[float]
    ) -> tuple[list[tuple[Any, ...]], list[State]]:
        """Add each gradient to its parameter's sum, and step each parameter whose sum is complete.

        A sum is complete at the last use of the parameter in the last sample of a batch.

        Returns
        -------
        rows, previous_states
            The fields of that name in an `UpdateEvent`.
        """
        table, sums, divisor, powers = self.table, self.sums, self.divisor, self.powers
        values, frozen, is_threshold = table.values, table.frozen, table.is_threshold
        compute_step, h = self.config.rule.step, self.hyperparameters
        variables = self._numbered_variables
        is_g_the_total = divisor == 1.0 and not self._is_regularized  # saves a call for each link
        states: list[State] = [()] * len(parameters)
        if variables:
            states = list(zip(*[[v[p.index] for p in parameters] for _, v in variables]))
        rows: list[tuple[Any, ...]] = []
        for parameter, gradient, state in zip(parameters, gradients, states):
            i = parameter.index
            w = values[i]
            if frozen[i]:
                if divisor is not None:
                    sums[i] = 0.0  # discard what was summed before the parameter was frozen
                rows.append((gradient, w, w, None, None, None))
                continue
            earlier_total = sums[i]
            g = total = earlier_total - gradient
            if divisor is None or (parameter.share is not None and self._count_down_uses(i)):
                sums[i] = total
                rows.append((gradient, w, w, total, None, None))
                continue
            if not is_g_the_total:
                h = self._threshold_hyperparameters if is_threshold[i] else self.hyperparameters
                g = descent_direction(total, divisor, w, h)
            step, state = compute_step(g, w, state, powers, h)
            if earlier_total:
                sums[i] = 0.0
            values[i] = after = w + step
            row: tuple[float, ...] = gradient, w, after, total, g, step
            if variables:
                row += state
                for k, variable in variables:
                    variable[i] = state[k]
            rows.append(row)
        return rows, states

    def resize(self) -> None:
        """Fit the arrays to the table: an added or removed parameter has the state 0.0."""
        table = self.table
        for values in (self.sums, *self.variables.values()):
            del values[len(table) :]
            values.frombytes(bytes(values.itemsize * (len(table) - len(values))))
        for index in table.removed:  # `set_state` may have restored its earlier state
            table.frozen[index] = True
            for values in (table.values, self.sums, *self.variables.values()):
                values[index] = 0.0

    def get_state(self) -> OptimizerState:
        """Return a copy of the parameters and of the optimizer's state."""
        table, rule = self.table, self.config.rule
        variables = {name: values[:] for name, values in self.variables.items()}
        return OptimizerState(
            table.values[:], bytes(table.frozen), self.sums[:], rule.name, variables, self.powers
        )

    def set_state(self, state: OptimizerState) -> None:
        """Restore the parameters and the optimizer's state.

        Parameters that were added after `state` was saved are unchanged. If `state` belongs to
        another rule, this rule starts from its initial state.
        """
        self.table.frozen[: len(state.frozen)] = state.frozen
        pairs = [(self.table.values, state.values), (self.sums, state.sums)]
        if state.rule_name == self.config.rule.name:
            pairs += [(self.variables[name], saved) for name, saved in state.variables.items()]
            self.powers = state.powers
        else:
            self._reset_rule_state()
        for current, saved in pairs:
            current[: len(saved)] = saved[: len(current)]

    def _count_down_uses(self, index: int) -> int:
        """Record one use of a shared parameter, and return how many uses remain in this sample."""
        self._remaining_uses[index] -= 1
        return self._remaining_uses[index]

    def _reset_rule_state(self) -> None:
        rule = self.config.rule
        self.variables = {name: array("d") for name in rule.state_names}
        self._numbered_variables: tuple[Any, ...] = tuple(enumerate(self.variables.values()))
        self.powers = (1.0,) * len(rule.decay_rates)
        self.resize()
