"""Run every benchmark, or the named ones: `python -m tests.benchmarks [NAME]...`."""

import os
import platform
import subprocess
import sys
from pathlib import Path

NAMES = [
    "engine",
    "batches",
    "graphs",
    "families",
    "scheduler",
    "debugger",
    "page",
    "sweep",
    "files",
    "importing",
    "interfaces",
    "diagnosis",
]


def get_processor_name():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    return models[0] if models else platform.processor()


selected_names = sys.argv[1:] or NAMES
if unknown := set(selected_names) - set(NAMES):
    sys.exit(f"no benchmark {', '.join(unknown)}; choose from {', '.join(NAMES)}")
print(
    f"{get_processor_name()}, {os.cpu_count()} cores, Python {platform.python_version()}",
    flush=True,
)
for name in selected_names:
    print(f"\n## {name}\n", flush=True)
    # One process for each, so that a peer's threads and memory do not affect later benchmarks.
    code = f"from tests.benchmarks.{name} import run_benchmark; run_benchmark()"
    subprocess.run([sys.executable, "-c", code], check=True)
