"""The cost of importing LeNet-5 and wider variants of it, and of refusing a large model."""

import re
import warnings
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import neurosim
from tests.benchmarks.timing import print_header, print_row, run_in_subprocess


def build_lenet(width):
    from torch import nn

    return nn.Sequential(
        nn.Conv2d(1, 6, 5), nn.Tanh(), nn.AvgPool2d(2),
        nn.Conv2d(6, 16 * width, 5), nn.Tanh(), nn.AvgPool2d(2), nn.Flatten(),
        nn.Linear(400 * width, 120), nn.Tanh(), nn.Linear(120, 84), nn.Tanh(), nn.Linear(84, 10),
    )  # fmt: skip


def get_resident_gigabytes():
    return int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1e6


def measure_import(source, width, path):
    """Return the link count, the CPU seconds, and the memory in use before the import."""
    if source == "PyTorch":
        import torch
        import torch._dynamo  # the part of torch that torch.export loads on first use

        module, example = build_lenet(width), torch.randn(1, 1, 32, 32)
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(module, (example,), path, dynamo=False)
    network, baseline, start = None, get_resident_gigabytes(), process_time()
    with suppress(neurosim.InputError):
        network = (
            neurosim.from_onnx(path) if source == "ONNX" else neurosim.from_torch(module, example)
        )
    return network.link_count if network else "refused", process_time() - start, baseline


def run_benchmark():
    print("CPU time and additional peak memory of a first import, with its verification.\n")
    print_header("Model", "Source", "Links", "Seconds", "MB")
    with TemporaryDirectory() as directory:
        for width in 1, 4, 100:
            for source in "PyTorch", "ONNX":
                arguments = source, width, f"{directory}/model.onnx"
                (links, seconds, baseline), peak = run_in_subprocess(measure_import, *arguments)
                name = "LeNet-5" + f", {width} times as wide" * (width > 1)
                print_row(name, source, links, seconds, 1000 * (peak - baseline))
