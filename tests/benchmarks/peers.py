"""Other libraries training the same layered sigmoid network, in float64, by plain descent.

Each function takes a Task and returns `repeat(epochs)`. JAX and PyTorch start from neurosim's
weights and return their first matrix, so that the benchmark can see that they did the same work.
"""

import ctypes
import ctypes.util
import tempfile
import warnings
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from tests.benchmarks.timing import measure_repetition_seconds

jax.config.update("jax_enable_x64", True)
torch.set_default_dtype(torch.float64)
warnings.simplefilter("ignore", ConvergenceWarning)


class Task(NamedTuple):
    sizes: list
    weights: list  # a row for each source
    biases: list
    inputs: np.ndarray
    targets: np.ndarray
    rate: float
    batch: int


def measure_best_seconds(*repeats):
    """Return the lower time of one thread and all threads; threads slow small matrices down."""
    with threadpool_limits(1):
        single_thread_times = measure_repetition_seconds(*repeats)
    return list(map(min, single_thread_times, measure_repetition_seconds(*repeats)))


def prepare_fann(task):
    path = ctypes.util.find_library("doublefann")
    if path is None:
        raise SystemExit("FANN is missing: install libfann-dev")
    lib, handle = ctypes.CDLL(path), ctypes.c_void_p
    lib.fann_create_standard_array.restype = lib.fann_read_train_from_file.restype = handle
    sizes = (ctypes.c_uint * len(task.sizes))(*task.sizes)
    net = handle(lib.fann_create_standard_array(len(sizes), sizes))
    sigmoid, incremental, linear_error = 3, 0, 0  # its default steepness gives 1 / (1 + e^−z)
    lib.fann_set_activation_function_hidden(net, sigmoid)
    lib.fann_set_activation_function_output(net, sigmoid)
    lib.fann_set_training_algorithm(net, incremental)
    lib.fann_set_train_error_function(net, linear_error)
    lib.fann_set_learning_rate(net, ctypes.c_float(task.rate))
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(f"{len(task.inputs)} {task.sizes[0]} {task.sizes[-1]}\n")
        np.savetxt(file, np.hstack([task.inputs, task.targets]), "%.9g")
        file.flush()
        data = handle(lib.fann_read_train_from_file(file.name.encode()))

    def repeat(epochs):
        for _ in range(epochs):
            lib.fann_train_epoch(net, data)

    return repeat


def create_jax_trainer(compute_loss, parameters, task):
    """Return SGD on `compute_loss(parameters, x, y)`, as one jitted scan over the epoch."""

    def update_parameters(parameters, sample):
        value, gradients = jax.value_and_grad(compute_loss)(parameters, *sample)
        return jax.tree.map(lambda p, g: p - task.rate * g, parameters, gradients), value

    epoch = jax.jit(
        lambda parameters, samples: jax.lax.scan(update_parameters, parameters, samples)
    )
    samples = jnp.asarray(task.inputs), jnp.asarray(task.targets)

    def repeat(epochs):
        nonlocal parameters
        for _ in range(epochs):
            parameters, _ = epoch(parameters, samples)
        return np.asarray(jax.tree.leaves(jax.block_until_ready(parameters))[0])

    return repeat


def prepare_jax_layers(task):
    def compute_loss(layers, x, y):
        for weights, biases in layers:
            x = jax.nn.sigmoid(x @ weights + biases)
        return 0.5 * jnp.sum((y - x) ** 2)

    layers = [(jnp.asarray(w), jnp.asarray(b)) for w, b in zip(task.weights, task.biases)]
    return create_jax_trainer(compute_loss, layers, task)


def create_torch_trainer(model, optimizer, compute_loss, inputs, targets, batch):
    batches = list(zip(torch.tensor(inputs).split(batch), torch.tensor(targets).split(batch)))

    def repeat(epochs):
        for _ in range(epochs):
            for x, y in batches:
                optimizer.zero_grad()
                compute_loss(model(x), y).backward()
                optimizer.step()
        return next(model.parameters()).detach().numpy().transpose()

    return repeat


def prepare_pytorch(task):
    model = torch.nn.Sequential()
    for weights, biases in zip(task.weights, task.biases):
        layer = torch.nn.Linear(*weights.shape)
        layer.weight.data, layer.bias.data = torch.tensor(weights.T.copy()), torch.tensor(biases)
        model.extend([layer, torch.nn.Sigmoid()])
    optimizer = torch.optim.SGD(model.parameters(), task.rate / 2)  # its error is not halved
    compute_loss = torch.nn.MSELoss(reduction="sum")
    return create_torch_trainer(
        model, optimizer, compute_loss, task.inputs, task.targets, task.batch
    )


def prepare_scikit_learn(task):
    """Return a trainer for MLPRegressor, whose linear outputs take slightly less time."""

    def repeat(epochs):
        MLPRegressor(
            hidden_layer_sizes=task.sizes[1:-1], activation="logistic", solver="sgd", alpha=0.0,
            batch_size=task.batch, learning_rate_init=task.rate / 10, momentum=0.0, shuffle=False,
            max_iter=epochs, n_iter_no_change=epochs,
        ).fit(task.inputs, task.targets.squeeze())  # fmt: skip

    return repeat
