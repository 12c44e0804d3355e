"""Detection of the reasons why a network does not learn, and experiments that test each fix.

`runner` collects symptoms from `structure`, `configuration`, `neurons`, `gradients` and
`convergence`, which read shared `measurements` and yield `findings`. The symptoms order the table
of `interventions`. `search` tries them as `trials` on copies that `variants` builds.
"""

lazy from neurosim.analysis.diagnose.findings import Diagnosis, Finding, Fix
lazy from neurosim.analysis.diagnose.runner import diagnose
lazy from neurosim.analysis.diagnose.structure import find_design_faults

__all__ = ["Diagnosis", "Finding", "Fix", "diagnose", "find_design_faults"]
