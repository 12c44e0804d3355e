"""Build a Simulation from a validated scenario.

Each step returns new values and adds what is invalid to an IssueCollector, so that one run reports
as many issues as possible. The collector is raised when the next step depends on a failed one.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from neurosim.core import Network
from neurosim.core.conversion import describe_missing_values
from neurosim.data import Dataset, Encoding
from neurosim.data.balancing import balance_classes
from neurosim.errors import InputError
from neurosim.scenario import defaults, limits, model_file, schema
from neurosim.scenario.context import BuildContext
from neurosim.scenario.datasets import column_matching, inline, tables
from neurosim.scenario.parsing.issues import IssueCollector
from neurosim.scenario.persistence.state_section import restore_state_section
from neurosim.scenario.topology import graph_file
from neurosim.scenario.topology.builder import build_network
from neurosim.scenario.topology.plan import NetworkPlan, plan_network, validate_network_form
from neurosim.scenario.topology.unroll import unroll_network
from neurosim.training import Init, Options, Simulation, Uniform, validate_epoch_limit
from neurosim.training.initialization import clear_trainable_values, is_init_ignored
from neurosim.training.pretrain import PretrainProgress, pretrain
from neurosim.training.weight_decay import select_l2

type DataSource = Dataset | Callable[[], Dataset] | None
"""A dataset, a function that loads it on first use, or None if the scenario has no data."""


class Components(NamedTuple):
    """A scenario's network and data, and its document with the defaults resolved."""

    spec: schema.Document
    network: Network
    data: DataSource
    encoding: Encoding | None
    notes: list[str]


def build_simulation(
    context: BuildContext, progress: PretrainProgress
) -> tuple[Simulation, list[str]]:
    """Return a new Simulation, and notes on the choices that were made for it.

    Parameters
    ----------
    context
        The scenario.
    progress
        Called during pre-training and cross-validation.

    Raises
    ------
    IssueCollector
        If the scenario is invalid.
    """
    issues = IssueCollector()
    spec, network, data, encoding, notes = build_components(context, issues)
    if spec.network.redraw:
        clear_trainable_values(network, "auto")
    if spec.data.balance and data is not None:
        with issues.catch_at(("data", "balance")):
            data = balance_classes(data if isinstance(data, Dataset) else data())
    init = _resolve_init(context, network, issues)
    options = _resolve_saved_options(context, spec.training) if spec.state else spec.training
    with issues.catch_at(("training", "epochs")):
        validate_epoch_limit(options.epochs)
    with issues.catch_at(("training", "rate")):
        options.get_rate(1)
    issues.raise_if_any()
    if spec.network.pretrain and not spec.state:
        with issues.catch_at(("network", "pretrain")):
            if not isinstance(data, Dataset):
                raise InputError("there is no data to learn from; give samples or a table")
            settings = spec.network.pretrain.model_dump() | {"seed": options.seed}
            pretrain(network, data.train.inputs, **settings, progress=progress)
            notes.append(f"pre-trained each hidden layer for {settings['epochs']} epochs")
        issues.raise_if_any()
    with issues.catch_at(("training", "loss")):
        has_default_l2 = context.is_automatic and "l2" not in context.document.get("training", {})
        if has_default_l2 and isinstance(data, Dataset):
            # The default epoch count is used, so that a short run is a prefix of a longer one.
            trial = options.model_copy(update={"epochs": defaults.choose_epochs(len(data.train))})
            l2 = select_l2(network, data.train, encoding, trial, init, progress)
            if l2 != options.l2:
                options = options.model_copy(update={"l2": l2})
                notes.append(f"chose l2 {l2} by cross-validation on the training rows")
        sim = Simulation.from_dataset(network, data, options, encoding=encoding, init=init)
    issues.raise_if_any()
    if context.is_automatic:
        notes.append(defaults.describe_settings(spec.network, options))
    if isinstance(data, Dataset):
        with issues.catch_at(("data",)):
            tables.validate_sample_number(sim.data, spec.state.sample if spec.state else 1)
        issues.raise_if_any()
    if spec.state and not spec.network.redraw:
        with issues.catch_at(("state",)):
            restore_state_section(sim, spec.state)
        issues.raise_if_any()
    return sim, notes


def build_components(context: BuildContext, issues: IssueCollector) -> Components:
    """Build the network and load the data, without initializing or training any parameter.

    Raises
    ------
    IssueCollector
        `issues`, if it is not empty at the end or if a step cannot run.
    """
    validate_form = (
        model_file.validate_form if context.spec.network.model else validate_network_form
    )
    validate_form(context.spec.network, issues)
    inline.validate_data_form(context.spec, issues)
    spec, graph_plan, encoding = _resolve_sources(context, issues)
    if spec.network.model:
        spec, network, notes = model_file.load_model_network(spec, context.sources, issues)
        labels = {neuron.name: neuron.label for neuron in network if neuron.label}
        spec = _select_named_columns(context, spec, network.inputs, network.outputs, labels)
    loader = tables.TableLoader(context.sources, spec, issues)
    if context.is_automatic and spec.data.file is not None:
        spec = defaults.apply_table_defaults(spec, *loader.load_dataset())
    samples = inline.InlineSamples(spec) if spec.data.samples else None
    if not spec.network.model:
        get_widths = samples.get_widths if samples else partial(loader.get_widths, encoding)
        plan = plan_network(spec, graph_plan, get_widths, issues)
        network, delayed_links = build_network(plan, spec.network, issues)
        notes = [*describe_missing_values(network, "write `biases: false`"), *plan.notes]

    data: DataSource = None
    every_step = spec.data.every_step
    if samples and network.outputs:
        data = samples.build_dataset(len(network.inputs), len(network.outputs), issues)
        every_step = samples.has_target_per_step(len(network.outputs))
    issues.raise_if_any()
    if spec.data.file is not None and encoding and spec.state:
        data = partial(tables.load_saved_dataset, context, encoding)
    elif spec.data.file is not None:
        data, encoding, table_notes = _load_table(loader, network, encoding, issues)
        notes += table_notes
        if spec.network.model:
            spec = model_file.choose_loss(spec, network, encoding)
    elif isinstance(data, Dataset) and encoding and not spec.state:  # the encoding of a graph file
        data = inline.scale_samples(data, encoding)

    if step_count := spec.network.unroll:
        if step_count > 1 and not delayed_links:
            notes.append("no link has a delay, so no time step affects a later one")
        with issues.catch_at(("network", "unroll")):
            network = unroll_network(network, delayed_links, step_count, every_step)
    if encoding:
        _label_neurons(network, encoding, issues)
    issues.raise_if_any()
    return Components(spec, network, data, encoding, notes)


def _resolve_sources(
    context: BuildContext, issues: IssueCollector
) -> tuple[schema.Document, NetworkPlan, Encoding | None]:
    """Return the document completed from its files, the graph file's plan, and any encoding."""
    spec, plan = defaults.resolve_defaults(context.spec), NetworkPlan()
    if spec.network.graph:
        try:
            plan = graph_file.load_graph_plan(spec.network, context.sources)
        except InputError as error:
            raise issues.add_fatal(graph_file.PATH, str(error)) from None
        if plan.loss:
            spec = defaults.fill_section(spec, "training", loss=plan.loss)
    encoding = (spec.state.encoding if spec.state else None) or plan.encoding
    if not encoding:
        inputs, labels = plan.inputs or spec.network.inputs, plan.labels | spec.network.labels
        input_names = inputs if isinstance(inputs, list) else []
        spec = _select_named_columns(context, spec, input_names, spec.network.outputs, labels)
    return spec, plan, encoding


def _select_named_columns(
    context: BuildContext,
    spec: schema.Document,
    inputs: list[str],
    outputs: list[str],
    labels: dict[str, str],
) -> schema.Document:
    """Return `spec` with the table's columns that match these neurons' names or labels selected."""
    if spec.data.file is not None:
        with suppress(InputError):  # an unreadable table is reported when it is loaded
            table = context.sources.read_data_table(spec.data)
            if table.header:
                data = column_matching.select_columns(spec.data, table, inputs, outputs, labels)
                return spec.model_copy(update={"data": data})
    return spec


def _load_table(
    loader: tables.TableLoader, network: Network, encoding: Encoding | None, issues: IssueCollector
) -> tuple[Dataset, Encoding, list[str]]:
    """Return the dataset of a new run, its encoding, and notes."""
    if encoding:  # from a graph file
        dataset = loader.load_with_encoding(encoding)
        return dataset, encoding, [*dataset.notes]
    dataset, encoding = loader.load_for_network(network)
    spec, notes = loader.spec.network, [*dataset.notes]
    if spec.inputs or spec.layers or spec.graph or spec.model:  # else the table defines them
        with issues.catch_at(("network", "inputs")):
            notes += column_matching.validate_input_order(network, encoding)
    if spec.hidden is None:
        with issues.catch_at(("network", "outputs")):
            notes += column_matching.reorder_outputs(network, encoding)
    return dataset, encoding, notes


def _label_neurons(network: Network, encoding: Encoding, issues: IssueCollector) -> None:
    """Label each unlabeled input and output with its column."""
    for role, names, columns, step_count in (
        ("inputs", network.inputs, encoding.inputs, encoding.window),
        ("outputs", network.outputs, encoding.outputs, encoding.output_steps),
    ):
        if len(names) != (width := step_count * sum(column.width for column in columns)):
            message = f"there are {len(names)} {role}, but the table gives {width}; make them agree"
            raise issues.add_fatal(("network", role), message)
    labels = encoding.input_labels + encoding.output_labels
    for name, label in zip(network.inputs + network.outputs, labels):
        network[name].label = network[name].label or label


def _resolve_init(context: BuildContext, network: Network, issues: IssueCollector) -> Init:
    """Convert `network.init`, and validate that it has an effect."""
    path, section = ("network", "init"), context.spec.network.init
    init: Init
    if isinstance(section, schema.Uniform):
        low, high = section.uniform
        if low > high:
            raise issues.add_fatal(path, f"{low} is above {high}; swap them")
        init = Uniform(low, high, section.decimals)
    else:
        init = section
    if (init != "auto" or path in context.overridden) and is_init_ignored(network, init):
        issues.add(
            path,
            "has no effect, because every weight already has a value; "
            "leave the weights empty to draw them, or remove init",
        )
    return init


def _resolve_saved_options(context: BuildContext, options: Options) -> Options:
    """Return the options with which a model saved by an earlier version continues unchanged.

    Such a model has no `stop.restore_best`, and its epoch count may exceed the limit.
    """
    stop = options.stop
    if stop.patience and "restore_best" not in stop.model_fields_set:
        stop = stop.model_copy(update={"restore_best": False})
    is_overridden = ("training", "epochs") in context.overridden
    epochs = options.epochs if is_overridden else min(options.epochs, limits.MAX_EPOCHS)
    return options.model_copy(update={"stop": stop, "epochs": epochs})
