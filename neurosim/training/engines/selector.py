"""The choice between the two engines."""

import os
import sys
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, get_args

from neurosim.core import FloatArray, Loss, Network, OptimizerConfig, Recording, Scheduler
from neurosim.data import Samples
from neurosim.errors import InputError, format_names, format_suggestion
from neurosim.training.engines.literal import (
    LiteralEngine,
    compute_total_error,
    estimate_sample_cost,
)
from neurosim.training.engines.protocol import Engine
from neurosim.training.validation import validate_step_neurons
lazy from neurosim.compiled.background import request_kernel
lazy from neurosim.training.engines.compiled import KernelEngine  # imports numba

EngineName = Literal["auto", "literal", "compiled"]

# Costs are in links × samples. "auto" compiles once the jobs cost more than the start-up.
IMPORT_COST = 2_000_000
LOWERING_COST = 2_000
COMPILATION_COST = 15_000_000


class EngineSelector:
    """Holds the engines for one structure of a network, and selects one for each job."""

    def __init__(self, network: Network, loss: Loss, config: OptimizerConfig) -> None:
        self._network, self._loss, self._config = network, loss, config
        self.wiring = network.wiring
        self.scheduler = Scheduler(network, loss)
        self._literal = LiteralEngine(network, self.scheduler)
        self._sample_cost = estimate_sample_cost(network)
        self._total_cost = 0
        self._compile_error = _find_compile_error(network)
        self._has_hidden_step = any(n.activation.is_step and not n.is_output for n in network)

    @cached_property
    def _compiled(self) -> Engine:
        return KernelEngine(self._network, self._loss, self._config, self._literal)

    def should_compile(self, engine: EngineName, sample_count: int) -> bool:
        """Return whether a job of `sample_count` samples should run on the compiled engine.

        Raises
        ------
        InputError
            If `engine` is unknown, or is "compiled" and the network cannot be compiled.
        """
        if engine not in get_args(EngineName):
            suggestion = format_suggestion(str(engine), get_args(EngineName))
            raise InputError(f"unknown engine {engine!r}; {suggestion}")
        if engine == "compiled" and self._compile_error:
            raise InputError(f"{self._compile_error}; use the engine 'auto' or 'literal'")
        if engine != "auto":
            return engine == "compiled"
        self._total_cost += sample_count * self._sample_cost  # small jobs accumulate
        startup_cost = LOWERING_COST if "neurosim.compiled" in sys.modules else IMPORT_COST
        if self._compile_error or self._total_cost <= startup_cost:
            return False
        return self._total_cost > COMPILATION_COST or request_kernel()

    def select_engine(self, engine: EngineName, sample_count: int) -> Engine:
        """Return the engine for a job of `sample_count` samples, as `should_compile` decides."""
        return self._compiled if self.should_compile(engine, sample_count) else self._literal

    def validate_trainable(self) -> None:
        """Raise InputError if a hidden step neuron blocks the gradient of a trainable parameter."""
        if self._has_hidden_step:
            validate_step_neurons(self._network)

    def observe(
        self,
        inputs: FloatArray,
        targets: FloatArray | None,
        neurons: Sequence[str],
        engine: EngineName,
    ) -> Recording:
        """Run `Engine.observe` on the selected engine. Raises InputError for an unknown neuron."""
        names = [self._network[name].name for name in neurons]
        sample_count = (len(inputs) + 2) // 3 if targets is None else len(inputs)  # 1 pass of 3
        return self.select_engine(engine, sample_count).observe(inputs, targets, names)

    def compute_total_error(self, samples: Samples, engine: EngineName) -> float:
        """Return the summed error of `samples`."""
        return compute_total_error(self.select_engine(engine, len(samples)), samples)


def _find_compile_error(network: Network) -> str | None:
    if custom_names := [neuron.name for neuron in network if neuron.is_custom]:
        return f"the compiled engine would ignore your own code in {format_names(custom_names)}"
    if os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0"):
        return "NUMBA_DISABLE_JIT has turned the compiled engine off"
    return None
