"""Read a scenario, apply overrides to it, and build it."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from neurosim.core.allocation import pause_garbage_collector
from neurosim.data import read_text, validate_format
from neurosim.data.file_decoding import BASIC_CHARSETS, decode_text, detect_charset, read_bytes
from neurosim.errors import InputError, format_suggestion
from neurosim.files import PathLike
from neurosim.scenario import defaults, in_memory, limits, model_file, schema
from neurosim.scenario.build import build_components, build_simulation
from neurosim.scenario.context import BuildContext
from neurosim.scenario.examples import list_examples
from neurosim.scenario.overrides import apply_override, get_value, replace_value
from neurosim.scenario.parsing.issues import IssueCollector, ValidationIssue
from neurosim.scenario.parsing.scalars import get_source_text
from neurosim.scenario.parsing.yaml_reader import (
    YamlReader,
    describe_duplicate_key,
    find_paste_error,
)
from neurosim.scenario.persistence.history_section import HistorySection
from neurosim.scenario.source_cache import SourceCache
from neurosim.scenario.topology.plan import ARROW
from neurosim.scenario.validation import validate_document
from neurosim.schema_errors import KeyPath
from neurosim.training import Simulation
from neurosim.training.pretrain import PretrainProgress

type Source = PathLike | Mapping[str, Any]  # or a DataFrame

TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".tab",
    ".txt",
    ".data",
    ".dat",
    ".arff",
    ".xlsx",
    ".xlsm",
    ".xls",
    ".ods",
)
_SECTION_START = re.compile(r'^[ \t{]*"?(network|data)"?[:：][ \t]*([{#]|\r?$)', re.MULTILINE)
_NETWORK_SECTION = re.compile(rb"^network:", re.MULTILINE)


class ExpectedValues(NamedTuple):
    """The expected values of one step, each as its source text, or None if it is blank."""

    epoch: int
    sample: int
    values: dict[str, str | None]


class Origin(NamedTuple):
    """The value of `Simulation.origin`: the scenario, and notes on how it was built."""

    scenario: Scenario
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Scenario:
    """A validated scenario from `read_scenario`. Pickling includes the tables read so far."""

    source_name: str
    """The file or example, as the user named it."""
    text: str
    document: dict[str, Any]
    """The plain data of the text, with the overrides in it."""
    sources: SourceCache
    is_automatic: bool
    """Whether it has no `network` section, so that one is chosen from its table."""
    overrides: tuple[tuple[str, Any], ...] = ()
    """Each key and value as it was given, in order."""
    overridden: tuple[KeyPath, ...] = ()
    """The path of each overridden key."""

    def __repr__(self) -> str:
        return f"<Scenario {self.source_name}>"

    @cached_property
    def spec(self) -> schema.Document:
        """The validated document."""
        return self._validate(IssueCollector())

    @property
    def name(self) -> str:
        """The `name` key, or else the stem of the file name."""
        return self.spec.name or Path(self.source_name).stem

    @property
    def is_saved(self) -> bool:
        """Whether it is a saved model."""
        return self.spec.state is not None

    @property
    def needs_training(self) -> bool:
        """Whether it has data and, if it is a saved model, an override of `training.epochs`."""
        has_data = self.spec.data.samples is not None or self.spec.data.file is not None
        is_untrained = not self.is_saved or self.spec.network.redraw
        return has_data and (is_untrained or ("training", "epochs") in self.overridden)

    @property
    def expect(self) -> list[ExpectedValues]:
        """The steps of the `expect` section."""
        _ = self.spec
        section = self.document.get("expect") or []
        return [
            ExpectedValues(
                step.get("epoch", 1),
                step.get("sample", 1),
                {k: None if v is None else get_source_text(v) for k, v in step["values"].items()},
            )
            for step in (section if isinstance(section, list) else [{"values": section}])
        ]

    def with_overrides(self, overrides: Mapping[str, Any] | None) -> Scenario:
        """Return a validated copy with `overrides`, such as `{"training.rate": 0.1}`.

        On a saved model, `training.epochs` is the number of additional epochs.

        Raises
        ------
        InputError
            If a key or a value is invalid.
        """
        variant = self._apply_overrides(overrides or {})
        _ = variant.spec
        return variant

    def build(self, progress: PretrainProgress = None) -> Simulation:
        """Return a new Simulation. `progress` is called during any pre-training.

        Raises
        ------
        InputError
            If the network, the data or the saved state is invalid.
        """
        context = self._make_context(self.spec)
        with self._report_issues(), pause_garbage_collector():
            sim, notes = build_simulation(context, progress)
        sim.origin = Origin(self, notes)
        return sim

    def _make_context(self, spec: schema.Document) -> BuildContext:
        return BuildContext(
            self.source_name, self.document, spec, self.sources, self.overridden, self.is_automatic
        )

    def _apply_overrides(self, overrides: Mapping[str, Any]) -> Scenario:
        document, overridden = self.document, self.overridden
        state = document["state"] if isinstance(document.get("state"), dict) else {}
        changes = _flatten_sections(overrides).items()
        restarts = dict(changes).get("network.redraw", get_value(document, ("network", "redraw")))
        for key, value in changes:
            document, path = apply_override(document, key, value)
            overridden += (path,)
            if state and _is_fixed_after_training(path, value, state):
                raise InputError(
                    f"{self.source_name} is a trained model, so its {key} is fixed; "
                    "train the scenario or the table that it came from"
                )
            new_value = get_value(document, path)
            if (
                state
                and not restarts
                and path == ("training", "epochs")
                and type(new_value) is int
                and new_value >= 0
            ):
                document = replace_value(document, path, _count_finished_epochs(state) + new_value)
        all_overrides = (*self.overrides, *changes)
        return replace(self, document=document, overrides=all_overrides, overridden=overridden)

    def _validate(self, issues: IssueCollector) -> schema.Document:
        """Return the validated document, or raise InputError with `issues` and all others."""
        with self._report_issues():
            document = self.document
            if self.is_automatic:
                document = defaults.apply_automatic_defaults(document)
            spec = validate_document(document, issues)
            if issues.found:  # add the issues that only building detects, and raise them all
                build_components(self._make_context(spec), issues)
            return spec

    @contextmanager
    def _report_issues(self) -> Iterator[None]:
        try:
            yield
        except IssueCollector as issues:
            raise issues.build_error(self.source_name, self.text, self.overridden) from None


def _flatten_sections(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Convert `{"training": {"rate": 1}}` to dotted keys, so that a section keeps other keys."""
    flat: dict[str, Any] = {}
    for key, value in overrides.items():
        is_section = key in ("training", "data") and isinstance(value, Mapping)
        is_section = is_section and "samples" not in value  # samples replace the whole section
        flat |= {f"{key}.{k}": v for k, v in value.items()} if is_section else {key: value}
    return flat


def _count_finished_epochs(state: dict[str, Any]) -> int:
    try:
        history_keys = {key: state[key] for key in state.keys() & HistorySection.model_fields}
        return HistorySection.model_validate(history_keys).epochs
    except ValidationError:  # reported when the document is validated
        return 0


def _is_fixed_after_training(path: KeyPath, value: Any, state: dict[str, Any]) -> bool:
    """Return whether a saved model would ignore this override, or be tested on trained rows."""
    match path[:2]:
        case ("network", "hidden" | "layers" | "unroll" | "pretrain" | "init"):
            return True
        case ("network", "activation" | "output_activation"):  # each neuron has its own
            return True
        case ("data", "target" | "inputs" | "ignore" | "categories" | "scale" | "task"):
            return "encoding" in state
        case ("data", "test"):
            return "encoding" in state and isinstance(value, float) and value > 0
    return False


def read_scenario(
    source: Source, overrides: Mapping[str, Any] | None = None, *, is_confined: bool = False
) -> Scenario:
    """Read and validate a scenario without building it.

    Parameters
    ----------
    source
        A scenario file, a saved model, a table, the name of a bundled example, a mapping with
        the sections of a scenario, or a DataFrame.
    overrides
        Values by dotted key, such as `{"training.rate": 0.1}`.
    is_confined
        Whether a scenario file may only refer to bundled tables and to files in its directory.

    Raises
    ------
    InputError
        With every issue that was found.
    """
    if in_memory.is_data_frame(source):
        sources, name = SourceCache(Path.cwd()), in_memory.TABLE_NAMES["file"]
        sources.add_table(name, source)
        return _make_table_scenario(name, name, sources, overrides)
    if isinstance(source, Mapping):
        sources = SourceCache(Path.cwd())
        document = in_memory.convert_document(source, sources)
        return _make_scenario(in_memory.SOURCE_NAME, "", document, sources).with_overrides(
            overrides
        )
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"cannot load a {type(source).__name__}; give a file, an example, a mapping or a "
            "DataFrame, or for arrays use neurosim.Simulation(network, X, Y)"
        )
    source_name = os.fspath(source)
    path = _find_source(source_name)
    sources = SourceCache(path.parent.resolve(), is_confined)
    if path.suffix.lower() in TABLE_SUFFIXES and not _is_scenario_text_file(path):
        return _make_table_scenario(source_name, path.name, sources, overrides)
    if path.suffix.lower() == model_file.SUFFIX:
        return _make_model_scenario(source_name, path.name, sources, overrides)
    content = read_bytes(path, limits.MAX_FILE_BYTES)
    if not _NETWORK_SECTION.search(content):  # a model may have been saved as `m.net` or `m.pt`
        validate_format(path)
    text = decode_text(content, detect_charset(content, BASIC_CHARSETS), path)
    if text.count(ARROW) > limits.MAX_LINKS:  # much faster than parsing the text
        raise InputError(
            f"{source_name} is over the limit of {limits.MAX_LINKS:,} links; make it smaller"
        )
    reader = YamlReader(text, source_name)
    if not isinstance(reader.document, dict):
        raise find_paste_error(text.split("\n", 100)[:100], source_name) or InputError(
            f"{source_name} is not a scenario, which has `network:` and `data:` sections "
            "(`neurosim examples xor` prints one); if it is a table, rename it to end in .csv"
        )
    if _is_answer_sheet(reader.document):
        raise InputError(
            f"{source_name} holds answers, not a scenario; "
            f"grade it with `neurosim check SCENARIO {source_name}`"
        )
    scenario = _make_scenario(source_name, text, reader.document, sources)
    if reader.duplicate_keys:
        issues = IssueCollector(
            ValidationIssue((), describe_duplicate_key(key), line)
            for line, key in reader.duplicate_keys
        )
        scenario._apply_overrides(overrides or {})._validate(issues)
    return scenario.with_overrides(overrides)


def _make_scenario(
    source_name: str, text: str, document: dict[str, Any], sources: SourceCache
) -> Scenario:
    document = {  # a section with only comments counts as absent
        key: section
        for key, section in document.items()
        if section is not None or key not in schema.Document.model_fields
    }
    data = document.get("data")
    is_automatic = "network" not in document and isinstance(data, dict) and "file" in data
    return Scenario(source_name, text, document, sources, is_automatic)


def _is_scenario_text_file(path: Path) -> bool:
    """Return whether `path` is a scenario that an editor such as Notepad saved as `.txt`."""
    if path.suffix.lower() != ".txt":
        return False
    if Path(path.stem).suffix.lower() in (".yaml", ".yml", ".json"):
        return True
    try:
        return bool(_SECTION_START.search(read_text(path, limits.MAX_FILE_BYTES)))
    except InputError:  # the table reader reports it, with the options that apply
        return False


def _is_answer_sheet(document: dict[str, Any]) -> bool:
    has_values = "expect" in document or any("(" in key for key in document)
    return has_values and not document.keys() & {"network", "data"}


def _make_model_scenario(
    source_name: str, file: str, sources: SourceCache, overrides: Mapping[str, Any] | None
) -> Scenario:
    """Return the scenario of a bare ONNX file. Its data come from `overrides`."""
    training = dict(model_file.TRAINING)
    if "training.momentum" in _flatten_sections(overrides or {}):  # an option of SGD only
        training["optimizer"] = "sgd"
    document = {"network": {"model": file}, "training": training}
    return Scenario(source_name, "", document, sources, False).with_overrides(overrides)


def _make_table_scenario(
    source_name: str, file: str, sources: SourceCache, overrides: Mapping[str, Any] | None
) -> Scenario:
    """Return the scenario of a bare table, with a test split if the table has enough rows."""

    def make_scenario(**data_keys: float) -> Scenario:
        document = {"data": {"file": file, **data_keys}}
        scenario = Scenario(source_name, "", document, sources, is_automatic=True)
        return scenario.with_overrides(overrides)

    unsplit = make_scenario()
    if len(sources.read_data_table(unsplit.spec.data)) < defaults.MIN_ROWS_TO_SPLIT:
        return unsplit
    return make_scenario(test=defaults.TEST_FRACTION)


def load(source: Source, overrides: Mapping[str, Any] | None = None) -> Simulation:
    """Return the Simulation of a scenario.

    Parameters
    ----------
    source
        A scenario file, a saved model, a table, the name of a bundled example, a mapping with
        the sections of a scenario, or a DataFrame.
    overrides
        Values by dotted key, such as `{"training.rate": 0.1}`.

    Raises
    ------
    InputError
        If `source` cannot be read or is invalid.
    """
    return read_scenario(source, overrides).build()


def _find_source(source_name: str) -> Path:
    """Return the path of `source_name`. A file takes precedence over a bundled example."""
    if os.path.exists(source_name) and not os.path.isdir(source_name):
        return Path(source_name)
    if source_name in (bundled := list_examples()):
        return bundled[source_name]
    if os.path.isdir(source_name):
        raise InputError(f"{source_name} is a directory; name a scenario or a table in it")
    sibling_files = sorted(
        glob.glob(os.path.join(glob.escape(os.path.dirname(source_name)), "*.*"))
    )
    files = [name for name in sibling_files if name.endswith((".yaml", *TABLE_SUFFIXES))]
    stem_matches = [name for name in files if os.path.splitext(name)[0] == source_name]
    hint = (
        f"did you mean {stem_matches[0]!r}?"
        if stem_matches
        else format_suggestion(source_name, [*bundled, *files])
    )
    raise InputError(f"there is no file or example {source_name!r}; {hint}")
