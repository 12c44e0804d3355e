"""The exceptions that neurosim raises, and functions that format their messages."""

import difflib
import re
from collections.abc import Iterable

# For a name in neurosim, what PyTorch, Keras, scikit-learn, networkx and textbooks call it.
_SYNONYMS = {
    "rate": "lr eta η alpha learning_rate learn_rate learning_rate_init step_size",
    "epochs": "iterations iters max_iter n_iter steps",
    "batch": "bs batch_size minibatch mini_batch",
    "seed": "random_state random_seed rng",
    "l2": "weight_decay decay wd lambda regularization regularisation penalty",
    "optimizer": "solver optim opt algorithm",
    "loss": "criterion cost objective error_function loss_function mse",
    "stop": "early_stopping",
    "error": "tol tolerance goal",
    "squared": "mse mse_loss mean_squared_error sse l2 quadratic",
    "cross_entropy": "bce bce_loss binary_crossentropy log_loss",
    "softmax": "categorical_crossentropy sparse_categorical_crossentropy nll nll_loss",
    "sgd": "gd gradient_descent momentum",
    "sigmoid": "logistic logsig",
    "tanh": "tansig",
    "linear": "identity none purelin",
    "xavier": "glorot glorot_uniform glorot_normal",
    "he": "kaiming kaiming_uniform kaiming_normal he_uniform he_normal",
    "network": "model architecture net",
    "training": "fit hyperparameters",
    "links": "edges connections synapses arcs",
    "neurons": "nodes units vertices",
    "layers": "sizes topology architecture",
    "hidden": "hidden_layer_sizes hidden_layers hidden_units",
    "activation": "act nonlinearity transfer",
    "init": "initializer initialization kernel_initializer",
    "value": "weight w",
    "frozen": "fixed freeze",
    "from": "source src",
    "to": "target dst destination",
    "samples": "examples patterns rows",
    "file": "path csv table",
    "input": "x features",
    "inputs": "features",
    "target": "y label labels output",
    "test": "test_size split holdout",
    "ignore": "drop exclude",
    "scale": "normalize normalise standardize standardise",
}


class NeurosimError(Exception):
    """The base class of neurosim's exceptions. The message is written for the user."""


class InputError(NeurosimError, ValueError):
    """Invalid user input. The message is `problem; fix`, or `problem` alone.

    Parameters
    ----------
    problem
        The location, the value received, and why it is invalid.
    fix
        How to correct the input, or "" if `problem` already says so.
    """

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(f"{problem}; {fix}" if fix else problem)
        self.problem, self.fix = problem, fix


class WriteError(InputError):
    """An output file could not be written, for example on a full disk. It is unchanged."""


class DivergenceError(NeurosimError, ArithmeticError):
    """Training produced a number that is not finite.

    Parameters
    ----------
    epoch, sample
        The position of the sample, counted from 1.
    neuron
        The name of the first neuron with such a number.
    quantity, value
        The name of the number, and the number itself.
    """

    def __init__(self, epoch: int, sample: int, neuron: str, quantity: str, value: float) -> None:
        super().__init__(epoch, sample, neuron, quantity, value)
        self.epoch, self.sample, self.neuron = epoch, sample, neuron
        self.quantity, self.value = quantity, value

    def __str__(self) -> str:
        return (
            f"training diverged in epoch {self.epoch}, sample {self.sample}, "
            f"at neuron {self.neuron}: {self.quantity} is {self.value}"
        )


def find_synonym(word: str, known_names: Iterable[str]) -> str | None:
    """Return the name in `known` that other tools call `word`, such as `rate` for `lr`."""
    key = re.sub(r"[-_ ]", "", word.casefold())
    matches = (
        name for name in known_names if key in _SYNONYMS.get(name, "").replace("_", "").split()
    )
    return next(matches, None)


def find_closest_name(word: str, known_names: Iterable[str]) -> str | None:
    """Return the name in `known` that `word` is a synonym or a misspelling of, or None."""
    names_by_casefold = {name.casefold(): name for name in known_names}
    if word.casefold() not in names_by_casefold and (
        synonym := find_synonym(word, names_by_casefold)
    ):
        return names_by_casefold[synonym]
    matches = difflib.get_close_matches(word.casefold(), names_by_casefold, n=1)
    return names_by_casefold[matches[0]] if matches else None


def format_suggestion(word: str, known_names: Iterable[str]) -> str:
    """Return the fix for an unknown `word`: its closest match, or else a list of `known_names`."""
    names = list(dict.fromkeys(known_names))
    if (closest := find_closest_name(word, names)) is not None:
        return f"did you mean {closest!r}?"
    return f"choose from {format_names(names)}" if names else "there are none"


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or plural of `noun`, such as `2,000 epochs`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_names(names: Iterable[str], limit: int = 12) -> str:
    """Join at most `limit` names and count the rest, such as `a, b, c and 40 more`."""
    names = list(names)
    listed_names = ", ".join(names[:limit])
    return (
        listed_names if len(names) <= limit else f"{listed_names} and {len(names) - limit:,} more"
    )
