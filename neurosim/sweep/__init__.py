"""Parameter sweeps: train one scenario with many settings and seeds, and compare the results.

sweep = Sweep("xor", {"training.rate": [0.1, 1.0], "training.seed": range(100)})
sweep.run()                          # on every core; or run(jobs=1), run(cluster="tcp://…:8786")
for setting in sweep.settings:       # one for each rate, with a run for each seed
    setting.values, setting.success_rate, setting.spread("error")
    [(run.seed, run.outcome, setting.command(run)) for run in setting.runs]
print(sweep), sweep.as_dict()
"""

from neurosim.sweep.grid import Sweep
from neurosim.sweep.results import Run, Spread, SweepSetting
from neurosim.sweep.value_parser import parse_vary

__all__ = ["Run", "Spread", "Sweep", "SweepSetting", "parse_vary"]
