"""Unroll a recurrent network into one copy per time step, with shared parameters."""

from collections.abc import Iterator, Sequence

from neurosim.core import SUM, Group, Link, Network
from neurosim.core.naming import format_step_name


def unroll_network(
    folded: Network, delayed_links: Sequence[tuple[int, Link]], step_count: int, every_step: bool
) -> Network:
    """Return a network in which each neuron `h` becomes `h@1` to `h@T`.

    Parameters
    ----------
    folded
        The network of one time step.
    delayed_links
        Each link to a later time step, with its delay.
    step_count
        The number of time steps, T.
    every_step
        Whether every time step has outputs, rather than only the last.
    """
    network, steps = Network(), range(1, step_count + 1)
    # A delayed source is 0 before step 1. A sum can omit that link, but no other aggregation can.
    for delay, link in delayed_links:
        for step in range(1 - delay, 1) if folded[link.target].aggregation != SUM else ():
            if (name := format_step_name(link.source, step)) not in network:
                network.add_neuron(name, "linear", False)
    for step in steps:
        for neuron in folded:
            name, theta = format_step_name(neuron.name, step), neuron.threshold_parameter
            label = neuron.label and format_step_name(neuron.label, step)
            if neuron.is_input:
                network.add_input(name, label=label)
            elif theta is None:
                network.add_neuron(name, neuron.activation, False, label=label)
            else:
                share = theta.share or f"theta({neuron.name})"
                network.add_neuron(
                    name,
                    neuron.activation,
                    theta.value,
                    frozen=theta.frozen,
                    share=share,
                    label=label,
                )
            network[name].copy_settings(neuron)
        for group, (names, shape) in folded.groups.items():
            members = tuple(format_step_name(name, step) for name in names)
            network.groups[format_step_name(group, step)] = Group(members, shape)

    def copy_link(delay: int, link: Link) -> Iterator[Link]:
        source, target, weight, frozen, share = link
        aggregation = folded[target].aggregation
        if weight is None and share is None and aggregation.default_weight is not None:
            weight, frozen = aggregation.default_weight, True
        share = share or f"w({source}, {target}{f', delay {delay}' if delay else ''})"
        for step in range(1 if aggregation == SUM else 1 - delay, step_count - delay + 1):
            endpoints = format_step_name(source, step), format_step_name(target, step + delay)
            yield Link(*endpoints, weight, frozen, share)

    undelayed_links = [
        (0, Link(source, target, weight.value, weight.frozen, weight.share))
        for source, target, weight in folded.graph.edges(data=True)
    ]
    network.add_links(
        copy for entry in [*undelayed_links, *delayed_links] for copy in copy_link(*entry)
    )
    output_steps = steps if every_step else steps[-1:]
    network.set_outputs(
        [format_step_name(name, step) for step in output_steps for name in folded.outputs]
    )
    return network
