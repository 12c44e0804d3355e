"""Read, validate, build and save scenario files.

`load` returns a Simulation and `save` writes one. `read_scenario` returns a Scenario, which is
picklable and can be built many times with different overrides:

    scenario = read_scenario("iris")
    sim = scenario.with_overrides({"training.seed": 7}).build()
"""

from neurosim.scenario.examples import list_examples
from neurosim.scenario.overrides import parse_setting, parse_value
from neurosim.scenario.parsing.error_messages import translate_schema_errors
from neurosim.scenario.parsing.issues import IssueCollector
from neurosim.scenario.parsing.scalars import get_source_text
from neurosim.scenario.parsing.yaml_reader import parse_yaml
from neurosim.scenario.parsing.yaml_writer import dump_yaml
from neurosim.scenario.scenario import ExpectedValues, Scenario, load, read_scenario
from neurosim.scenario.writer import ModelOutput, Outcome, save, validate_savable
from neurosim.schema_errors import KeyPath

__all__ = [
    "ExpectedValues",
    "IssueCollector",
    "KeyPath",
    "ModelOutput",
    "Outcome",
    "Scenario",
    "dump_yaml",
    "get_source_text",
    "list_examples",
    "load",
    "parse_setting",
    "parse_value",
    "parse_yaml",
    "read_scenario",
    "save",
    "translate_schema_errors",
    "validate_savable",
]
