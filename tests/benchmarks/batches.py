"""Batches with Adam against PyTorch as its users run it: float32, fused, on one thread or two."""

import itertools

import numpy as np
import torch
from torch import nn

import neurosim
from tests.benchmarks.peers import create_torch_trainer, measure_best_seconds
from tests.benchmarks.timing import format_number, print_header, print_row

SAMPLE_COUNT = 512


class LastStepLstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.output = nn.LSTM(4, 32, batch_first=True), nn.Linear(32, 10)

    def forward(self, sequence):
        return self.output(self.lstm(sequence)[0][:, -1])


def build_dense(*sizes):
    layers = [part for pair in itertools.pairwise(sizes) for part in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def build_lenet():
    return nn.Sequential(
        nn.Conv2d(1, 6, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(6, 16, 5), nn.ReLU(),
        nn.MaxPool2d(2), nn.Flatten(), *build_dense(400, 120, 84, 10),
    )  # fmt: skip


def run_benchmark():
    torch.set_default_dtype(torch.float32)
    print("Batches with Adam and softmax, µs a sample.\n")
    print_header("Network", "Batch", "neurosim, float64", "PyTorch, float32", "Speedup")
    rng, speedups = np.random.default_rng(0), []
    for name, model, shape, batch in (
        ("16-32-10", build_dense(16, 32, 10), (16,), 32),
        ("64-32-10", build_dense(64, 32, 10), (64,), 32),
        ("100-64-64-10", build_dense(100, 64, 64, 10), (100,), 64),
        ("784-100-10", build_dense(784, 100, 10), (784,), 64),
        ("256-256-256-10", build_dense(256, 256, 256, 10), (256,), 128),
        ("LeNet-5", build_lenet(), (1, 32, 32), 64),
        ("LSTM, 32 cells, 20 steps", LastStepLstm(), (20, 4), 32),
    ):
        inputs = rng.normal(size=(SAMPLE_COUNT, *shape)).astype(np.float32)
        labels = rng.integers(10, size=SAMPLE_COUNT)
        sim = neurosim.Simulation(
            neurosim.from_torch(model, torch.tensor(inputs[:2])),
            inputs.reshape(SAMPLE_COUNT, -1), labels,
            loss="softmax", optimizer="adam", rate=1e-4, batch=batch, average=True,
        )  # fmt: skip
        optimizer = torch.optim.Adam(model.parameters(), 1e-4, fused=True)
        repeat = create_torch_trainer(
            model, optimizer, nn.CrossEntropyLoss(), inputs, labels, batch
        )
        times = measure_best_seconds(lambda epochs, sim=sim: sim.train(epochs, "compiled"), repeat)
        speedups.append(times[1] / times[0])
        microseconds = (1e6 * time / SAMPLE_COUNT for time in times)
        print_row(name, batch, *microseconds, f"{format_number(speedups[-1])}x")
    print(f"\nGeometric mean: {np.exp(np.log(speedups).mean()):.1f}x.")
