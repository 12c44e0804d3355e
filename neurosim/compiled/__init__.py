"""The scheduler's arithmetic at native speed, with the same bytes.

partition, lowering         The graph as panels of neurons.
parameter_buffers           Parameters into and out of the kernel's arrays.
kernel                      The loop over samples, batches and epochs.
forward, backward, update   The three passes over one panel.
products                    The inner loops of all three passes.
simd, jit                   The interface to numba.
cache, background           Compilation, in this process or another.
"""

from neurosim.compiled.engine import CompiledEngine, TrainingResult

__all__ = ["CompiledEngine", "TrainingResult"]
