"""Shared parameters: the convolutional, recurrent and LSTM scenarios against PyTorch."""

import torch
from torch import nn

import neurosim
from tests.benchmarks.peers import create_torch_trainer, measure_best_seconds
from tests.benchmarks.timing import format_number, print_header, print_row


def build_convolutional(rate):
    model = nn.Sequential(
        nn.Unflatten(1, (1, 8, 8)), nn.Conv2d(1, 8, 3), nn.ReLU(), nn.AvgPool2d(2), nn.Flatten(),
        nn.Linear(72, 10),
    )  # fmt: skip
    return model, torch.optim.Adam(model.parameters(), rate), nn.CrossEntropyLoss()


class Adder(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.output = nn.RNN(2, 8, batch_first=True), nn.Linear(8, 1)

    def forward(self, bits):
        return self.output(self.hidden(bits.view(-1, 8, 2))[0]).flatten(1)


def build_recurrent(rate):
    model = Adder()
    return model, torch.optim.SGD(model.parameters(), rate), nn.BCEWithLogitsLoss(reduction="sum")


class Recall(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.output = nn.LSTM(1, 32, batch_first=True), nn.Linear(32, 1)

    def forward(self, sequences):
        return self.output(self.hidden(sequences.view(-1, 20, 1))[0][:, -1])


def build_lstm(rate):
    model = Recall()
    return model, torch.optim.Adam(model.parameters(), rate), nn.BCEWithLogitsLoss(reduction="sum")


SCENARIOS = [
    ("digits-conv", "", {}, build_convolutional),
    ("binary-addition", "", {}, build_recurrent),
    ("recall-lstm", " with 32 cells", {"network.neurons.m.lstm.size": 32}, build_lstm),
]


def run_benchmark():
    print("µs a training sample. neurosim also measures the test error after every epoch.\n")
    print_header("Scenario", "Batch", "neurosim", "PyTorch", "Lead")
    for name, variant, overrides, peer in SCENARIOS:
        for batch in (1, 32):
            sim = neurosim.load(name, overrides | {"training.batch": batch})
            train = sim.data.train
            repeat = create_torch_trainer(
                *peer(sim.options.rate), train.inputs, train.targets, batch
            )
            neurosim_time, peer_result = (
                1e6 * time / len(train) for time in measure_best_seconds(sim.train, repeat)
            )
            print_row(
                f"`{name}`{variant}",
                batch,
                neurosim_time,
                peer_result,
                f"{format_number(peer_result / neurosim_time)}x",
            )
