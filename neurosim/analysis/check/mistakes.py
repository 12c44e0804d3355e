"""The known mistakes. Each has a name, a sentence, and variants that change steps of a Calculation.

To add one, write a function that yields its variants for a task, and register it with
`define_mistake`. A change receives the step's correct value and the calculation.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from neurosim.analysis.check.calculation import Calculation, Change, Task, Variant, compute_softmax
from neurosim.analysis.check.topology import Block
from neurosim.analysis.check.vectorize import vectorize

MAX_OMITTED_PATHS = 16  # how many of a neuron's outgoing links are tried as the omitted one
MAX_OMITTED_OUTPUTS = 4
_MAX_SHALLOW_BLOCKS = 250  # a deeper network gets a quarter of the paths, each a whole pass

type Variants = Iterator[Variant]
type VariantFunction = Callable[[Task, int], Iterable[Variant]]  # takes the batch size


class Mistake(NamedTuple):
    """A known mistake."""

    name: str
    description: str
    list_variants: VariantFunction
    can_converge: bool  # if so, its first variant can remain unnoticed through a long run


MISTAKES: dict[str, Mistake] = {}


def define_mistake(
    name: str, description: str, can_converge: bool = False
) -> Callable[[VariantFunction], None]:
    """Return a decorator that adds a mistake to `MISTAKES`."""
    return lambda function: MISTAKES.update(
        {name: Mistake(name, description, function, can_converge)}
    )


def _scale(factor: float) -> Change:
    return lambda value, _: factor * value


def _scale_error(factor: float) -> Variant:
    return {"E": _scale(abs(factor)), "own_error": _scale(factor)}


def _scale_gradients(factor: float) -> Variant:
    return {"weight_gradients": _scale(factor), "threshold_gradients": _scale(factor)}


def _restrict(change: Change, applies_to: Callable[[Block], bool]) -> Change:
    return lambda value, c: change(value, c) if applies_to(c.block) else value


def _list_scopes(change: Change) -> list[Change]:
    """Return `change` for all neurons, and for the hidden neurons only."""
    return [change, _restrict(change, lambda block: not block.is_output)]


def _change_derivative(task: Task, change: Change, *activation_names: str) -> Variants:
    """Yield `change` of f′ for these activations, if the network has one of them."""
    if any(block.activation.name in activation_names for block in task.topology.blocks):
        yield {"derivative": _restrict(change, lambda b: b.activation.name in activation_names)}


def _differentiate(c: Calculation, z: Any, o: Any = None) -> Any:
    """Return the current block's f′ from `z` and `o`, which is f(z) by default."""
    activation = c.block.activation
    o = vectorize(activation.function)(z) if o is None else o
    return vectorize(activation.derivative)(z, o)


def _get_outputs(c: Calculation, kind: str = "p") -> Any:
    return c.values[kind][c.topology.outputs]


# The order of the passes.


@define_mistake(
    "early-update", "weights were updated before the hidden δ, which needs the old ones", True
)
def _(task: Task, batch_size: int) -> Variants:
    def update_weights(weights: Any, c: Calculation) -> Any:
        is_frozen = task.is_frozen[c.topology.weight_indices[c.block.links]]
        rate = task.sim.options.get_rate(c.batch.epoch)
        return weights - rate * ~is_frozen * c.compute_block_gradients()

    yield {"backward_weights": update_weights}


# The forward pass.


@define_mistake("no-bias", "the bias or threshold was left out of z")
def _(task: Task, batch_size: int) -> Variants:
    yield {"thresholds": _scale(0)}


@define_mistake("net-for-z", "net is the sum before the bias or threshold; with it, the sum is z")
def _(task: Task, batch_size: int) -> Variants:
    if not task.is_batch:
        yield {"net": lambda net, c: net - c.thresholds[c.block.neurons], "thresholds": _scale(0)}


@define_mistake("exponent-sign", "the sigmoid 1/(1 + e^−z) lost the minus sign of its exponent")
def _(task: Task, batch_size: int) -> Variants:
    yield {"o": _restrict(lambda o, _: 1 - o, lambda block: block.activation.name == "sigmoid")}


@define_mistake("dropout-not-scaled", "the outputs that dropout keeps were not divided by 1 − p")
def _(task: Task, batch_size: int) -> Variants:
    if task.sim.network.wiring.masks:
        yield dict.fromkeys(("dropout", "backward_dropout"), lambda scale, _: np.sign(scale))


# The loss.


@define_mistake("not-halved", "the error was not halved, which doubles E and its derivatives", True)
def _(task: Task, batch_size: int) -> Variants:
    if task.sim.loss.name == "half_squared":
        yield _scale_error(2)


@define_mistake("halved", "the error was halved, but this loss has no ½", True)
def _(task: Task, batch_size: int) -> Variants:
    if task.sim.loss.name == "squared":
        yield _scale_error(0.5)


def _list_softmax_variants(task: Task, axis: int | None) -> Variants:
    if task.sim.loss.normalizes_outputs and task.is_batch:
        variant: Variant = {"p": lambda _, c: compute_softmax(_get_outputs(c, "o"), axis)}
        yield variant
        yield {  # the exact derivative of that softmax, which autograd gives
            **variant,
            "own_error": lambda _, c: (
                c.batch.targets - _get_outputs(c) * c.batch.targets.sum(axis, keepdims=True)
            ),
        }


@define_mistake("softmax-axis", "softmax was normalized over the samples, not over the outputs")
def _(task: Task, batch_size: int) -> Variants:
    return _list_softmax_variants(task, 1)


@define_mistake("softmax-whole-batch", "softmax was normalized over the whole batch at once")
def _(task: Task, batch_size: int) -> Variants:
    return _list_softmax_variants(task, None)


@define_mistake("softmax-twice", "softmax was applied twice; the loss applies it to the logits")
def _(task: Task, batch_size: int) -> Variants:
    def compute_error(_: Any, c: Calculation) -> Any:
        return -np.nansum(c.batch.targets * np.log(compute_softmax(_get_outputs(c))))

    def subtract_from_targets(_: Any, c: Calculation) -> Any:
        return c.batch.targets - compute_softmax(_get_outputs(c))

    def apply_jacobian(_: Any, c: Calculation) -> Any:
        p, error = _get_outputs(c), subtract_from_targets(_, c)
        return p * (error - (p * error).sum(axis=0))

    if task.sim.loss.normalizes_outputs:
        yield {"p": lambda p, _: compute_softmax(p)}
        yield {"E": compute_error, "own_error": subtract_from_targets}
        yield {"E": compute_error, "own_error": apply_jacobian}


@define_mistake("softmax-diagonal", "only p·(1 − p), the diagonal of softmax's Jacobian, was used")
def _(task: Task, batch_size: int) -> Variants:
    if task.sim.loss.normalizes_outputs:
        yield {"own_error": lambda _, c: c.batch.targets * (1 - _get_outputs(c))}


@define_mistake("derivative-kept", "δ has the factor f′, which cross-entropy cancels: δ = y − o")
def _(task: Task, batch_size: int) -> Variants:
    if task.sim.loss.output_activation:
        yield {"own_error": lambda error, c: error * _get_outputs(c) * (1 - _get_outputs(c))}


@define_mistake("broadcast-targets", "targets of shape (n,) were broadcast against outputs (n, 1)")
def _(task: Task, batch_size: int) -> Variants:
    loss, n = task.sim.loss, batch_size

    def sum_pairs(function: Any, c: Calculation, *kinds: str) -> Any:
        pairs = vectorize(function)(c.batch.targets.T, *(_get_outputs(c, k) for k in kinds))
        return pairs.sum(axis=0, keepdims=True)

    def create_variant(scale: float) -> Variant:
        return {
            "E": lambda _, c: scale * sum_pairs(loss.term, c, "z", "o").sum(),
            "own_error": lambda _, c: scale * sum_pairs(loss.own_error, c, "o"),
        }

    if task.is_batch and n > 1 and len(task.topology.outputs) == 1 and loss.uses_targets:
        yield from map(create_variant, (1, 1 / n, 1 / n**2, 2 / n, 2 / n**2))


# The backward pass.


@define_mistake("no-derivative", "the derivative f′(z) was left out of δ")
def _(task: Task, batch_size: int) -> Variants:
    return ({"derivative": change} for change in _list_scopes(lambda *_: 1.0))


@define_mistake("wrong-derivative", "f′ was taken at the wrong value: o in place of z, or z for o")
def _(task: Task, batch_size: int) -> Variants:
    for change in (
        *_list_scopes(lambda _, c: _differentiate(c, c.get_block_values("o"))),
        *_list_scopes(lambda _, c: _differentiate(c, *[c.get_block_values("z")] * 2)),
    ):
        yield {"derivative": change}


@define_mistake(
    "sigmoid-derivative", "the sigmoid's o·(1 − o) was used as f′ of another activation"
)
def _(task: Task, batch_size: int) -> Variants:
    def differentiate_sigmoid(_: Any, c: Calculation) -> Any:
        return c.get_block_values("o") * (1 - c.get_block_values("o"))

    if any(block.activation.name != "sigmoid" for block in task.topology.blocks[1:]):
        yield from ({"derivative": change} for change in _list_scopes(differentiate_sigmoid))
        yield from _change_derivative(task, differentiate_sigmoid, "tanh")


@define_mistake("tanh-not-squared", "1 − o was used as the derivative of tanh, which is 1 − o²")
def _(task: Task, batch_size: int) -> Variants:
    return _change_derivative(task, lambda _, c: 1 - c.get_block_values("o"), "tanh")


@define_mistake("relu-mask", "the ReLU's mask was taken from the gradient; it must come from z")
def _(task: Task, batch_size: int) -> Variants:
    def create_change(sign: int) -> Change:
        return lambda _, c: _differentiate(c, sign * c.error_sums[c.block.neurons])

    for sign in (1, -1):
        yield from _change_derivative(task, create_change(sign), "relu", "leaky_relu")


@define_mistake("derivative-of-gradient", "f′ was applied to the incoming gradient in place of z")
def _(task: Task, batch_size: int) -> Variants:
    def create_change(scale: float, is_output_form: bool, is_product: bool) -> Change:
        def change(delta: Any, c: Calculation) -> Any:
            is_direct = c.block.is_output and task.sim.loss.is_direct(c.block.activation)
            if is_direct or (is_product and c.block.activation.name in ("relu", "leaky_relu")):
                return delta  # the second case is relu-mask
            gradient = scale * c.error_sums[c.block.neurons]  # in the user's sign and scale
            derivative = _differentiate(c, gradient, gradient if is_output_form else None)
            return derivative * (gradient if is_product else 1) / scale

        return change

    for scale in {1, -1, -1 / batch_size if task.sim.options.average else -1}:
        for is_output_form in (False, True) if task.is_batch else (False,):
            for is_product in (False, True):
                changes = _list_scopes(create_change(scale, is_output_form, is_product))
                yield from ({"delta": change} for change in changes[not task.is_batch :])


@define_mistake("raw-error", "the error was passed back without its factor f′; pass back δ")
def _(task: Task, batch_size: int) -> Variants:
    def get_error(delta: Any, c: Calculation) -> Any:
        is_direct = c.block.is_output and task.sim.loss.is_direct(c.block.activation)
        return delta if is_direct else c.error_sums[c.block.neurons]

    yield {"sent_delta": get_error}
    yield {"sent_delta": _restrict(get_error, lambda block: block.is_output)}


@define_mistake("path-forgotten", "a downstream path was forgotten; δ has a term for each of them")
def _(task: Task, batch_size: int) -> Variants:
    topology = task.topology
    ranks, counts = topology.outgoing_ranks, topology.out_degrees[topology.sources]
    is_only_term = counts + np.isin(topology.sources, topology.outputs) == 1

    def keep_links(is_kept: Any) -> Variant:
        factors = (is_kept | is_only_term)[:, None]
        return {"input_derivatives": lambda values, c: values * factors[c.block.links]}

    is_deep = len(topology.blocks) > _MAX_SHALLOW_BLOCKS
    path_count = min(int(counts.max(initial=0)), MAX_OMITTED_PATHS // (4 if is_deep else 1))
    yield from (keep_links(ranks != rank) for rank in range(path_count))
    leads_to_output = np.isin(topology.targets, topology.outputs)
    if not leads_to_output[
        topology.sources >= len(topology.inputs)
    ].all():  # in the last layer only
        for output in topology.outputs[:MAX_OMITTED_OUTPUTS]:
            yield keep_links(topology.targets != output)
    if path_count > 2:
        yield from map(keep_links, (ranks == 0, ranks == counts - 1))


@define_mistake("sum-derivative", "a product, max or distance was differentiated as a weighted sum")
def _(task: Task, batch_size: int) -> Variants:
    if not all(block.is_sum for block in task.topology.blocks):
        yield {"input_derivatives": lambda _, c: c.weights[c.block.links, None]}


@define_mistake("dropout-not-in-delta", "δ lacks the dropout mask or its scale 1/(1 − p)")
def _(task: Task, batch_size: int) -> Variants:
    if task.sim.network.wiring.masks:
        yield {"backward_dropout": lambda *_: 1.0}
        yield {"backward_dropout": lambda scale, _: np.sign(scale)}


@define_mistake("transposed", "the weights were transposed: w(a, b) is the weight from a to b")
def _(task: Task, batch_size: int) -> Variants:
    links = task.topology.transposed_links

    def transpose_in_block(_: Any, c: Calculation) -> Any:
        return c.weights[links[c.block.links]]

    if (links != np.arange(len(links))).any():
        yield {"weights": lambda weights, _: weights[links]}
        yield {"weights": lambda weights, _: weights[links], "backward_weights": transpose_in_block}
        yield {"backward_weights": transpose_in_block}
        yield {"weight_gradients": lambda gradients, _: gradients[links]}


# The gradients.


@define_mistake("z-for-o", "a weight's gradient was computed from its source's z in place of o")
def _(task: Task, batch_size: int) -> Variants:
    input_count = len(task.topology.inputs)
    yield {
        "gradient_inputs": lambda o, c: np.vstack([o[:input_count], c.values["z"][input_count:]])
    }


@define_mistake("bias-summed", "a bias gradient was summed over neurons; sum over the samples only")
def _(task: Task, batch_size: int) -> Variants:
    def sum_over_neurons(totals: Any, c: Calculation) -> Any:
        return np.resize(c.get_block_values("delta").sum(axis=0), len(totals)) / c.batch.divisor

    yield {"threshold_gradients": lambda totals, _: totals.sum()}
    if task.is_batch:
        yield {"threshold_gradients": sum_over_neurons}
        yield {"threshold_gradients": lambda totals, _: totals.mean()}


def _list_mean_scales(task: Task, batch_size: int) -> Sequence[float]:
    """Return the factors of a mean over outputs or samples. A library's mean also has no ½."""
    output_count, n = len(task.topology.outputs), 1 if task.sim.options.average else batch_size
    numerators = (1, 2) if task.sim.loss.name == "half_squared" else (1,)
    counts = {output_count, n, output_count * n} - {1}
    return sorted({k / count for count in counts for k in numerators} - {1.0})


@define_mistake("mean", "a mean was taken where a sum is meant, over the outputs or the samples")
def _(task: Task, batch_size: int) -> Variants:
    for scale in _list_mean_scales(task, batch_size):
        yield from (_scale_error(scale), _scale_gradients(scale))


@define_mistake("sum", "the samples' sum was taken where their mean is meant")
def _(task: Task, batch_size: int) -> Variants:
    if task.sim.options.average and batch_size > 1:
        yield from (_scale_error(batch_size), _scale_gradients(batch_size))


@define_mistake("mean-delta", "δ was divided by the number of samples, as a mean's z.grad is")
def _(task: Task, batch_size: int) -> Variants:
    if task.sim.options.average and batch_size > 1:
        yield {"own_error": _scale(1 / batch_size), **_scale_gradients(batch_size)}


@define_mistake("wrong-count", "the sum was divided by a count that is not the number of samples")
def _(task: Task, batch_size: int) -> Variants:
    if task.is_batch and batch_size > 1:
        widths = map(len, task.sim.network.wiring.generations)
        counts = {*widths, task.sim.schedule.size}
        divisor = batch_size if task.sim.options.average else 1
        yield _scale_gradients(divisor / batch_size**2)  # divided twice
        mean_counts = {len(task.topology.outputs)} if divisor == 1 else set()
        for scale in sorted(divisor / count for count in counts - {1, batch_size} - mean_counts):
            yield from (_scale_error(scale), _scale_gradients(scale))


@define_mistake("not-zeroed", "the gradients were not zeroed, so an earlier gradient was added")
def _(task: Task, batch_size: int) -> Variants:
    yield {"gradient": lambda gradient, c: gradient + c.state.get_previous_gradient()}
    if task.is_batch:
        yield {"gradient": _scale(2)}  # the same backward pass ran twice


def _scale_penalty(task: Task, factor: float) -> Variants:
    if task.sim.options.l2 or task.sim.options.l1:
        yield {"penalized_weights": _scale(factor)}


@define_mistake(
    "no-penalty", "the penalty was left out of the loss, the gradient or the step", True
)
def _(task: Task, batch_size: int) -> Variants:
    return _scale_penalty(task, 0)


@define_mistake("penalty-doubled", "the l2 penalty was doubled; its gradient is λ·w", True)
def _(task: Task, batch_size: int) -> Variants:
    return _scale_penalty(task, 2)


@define_mistake("penalty-sign", "the penalty was subtracted; it is added to a weight's gradient")
def _(task: Task, batch_size: int) -> Variants:
    return _scale_penalty(task, -1)


@define_mistake("penalty-averaged", "the l2 penalty was divided by the number of samples")
def _(task: Task, batch_size: int) -> Variants:
    if batch_size > 1:
        yield from _scale_penalty(task, 1 / batch_size)


# The update.


@define_mistake("no-rate", "the learning rate was left out", True)
def _(task: Task, batch_size: int) -> Variants:
    yield {"rate": lambda *_: 1.0}


@define_mistake("constant-rate", "the first epoch's learning rate was used in a later epoch", True)
def _(task: Task, batch_size: int) -> Variants:
    if isinstance(task.sim.options.rate, str):
        yield {"rate": lambda *_: task.sim.options.get_rate(1)}


@define_mistake("no-clip", "the gradient was not limited to ±clip", True)
def _(task: Task, batch_size: int) -> Variants:
    if task.sim.options.clip:
        yield {"clip": _scale(0)}


@define_mistake("no-bias-correction", "Adam's m and v were not divided by 1 − β^t", True)
def _(task: Task, batch_size: int) -> Variants:
    if task.config.rule.decay_rates:
        yield {"powers": lambda powers, _: (0.0,) * len(powers)}


def _scale_steps(weight_scale: float, threshold_scale: float) -> Variant:
    return {
        "parameter": lambda _, c: (
            c.state.values
            + np.where(c.topology.is_weight, weight_scale, threshold_scale) * c.values["step"]
        )
    }


@define_mistake("weight-not-updated", "the weight was given as it was before the update")
def _(task: Task, batch_size: int) -> Variants:
    yield _scale_steps(0, 1)


@define_mistake("bias-not-updated", "the biases or thresholds were not updated", True)
def _(task: Task, batch_size: int) -> Variants:
    yield from ({"threshold_gradients": _scale(0)}, _scale_steps(1, 0))


# Signs, in any step.


@define_mistake("sign", "a sign is reversed: δ is −∂E/∂z, a gradient is −δ·x, and η·δ·x is added")
def _(task: Task, batch_size: int) -> Variants:
    yield from (_scale_error(-1), {"sent_delta": _scale(-1)}, {"gradient": _scale(-1)})
    yield from (_scale_gradients(-1), {"step": _scale(-1)}, _scale_steps(-1, -1))


@define_mistake("bias-threshold", "a bias, which is added, was confused with a threshold")
def _(task: Task, batch_size: int) -> Variants:
    yield from ({"thresholds": _scale(-1)}, {"threshold_gradients": _scale(-1)})
    yield from ({"thresholds": _scale(-1), "threshold_gradients": _scale(-1)}, _scale_steps(1, -1))
    yield {"parameter": lambda values, c: np.where(c.topology.is_weight, values, -values)}


@define_mistake(
    "too-few-decimals", "the value was rounded to fewer decimals than the sheet asks for"
)
def _(task: Task, batch_size: int) -> Variants:
    return iter(())  # the grader finds it from the digits
