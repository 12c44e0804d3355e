"""Expand the connections of a plan into links between neurons."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product, repeat

import numpy as np

from neurosim.core import Link, Network
from neurosim.errors import InputError, format_suggestion
from neurosim.scenario.parsing.issues import IssueCollector
from neurosim.scenario.topology.plan import INPUTS, Connection, NetworkPlan, split_arrow
from neurosim.schema_errors import KeyPath

type LocatedLink = tuple[KeyPath, Link]


def get_members(network: Network, name: str) -> Sequence[str]:
    """Return the neurons that `name` refers to. A neuron takes precedence over a group.

    Raises
    ------
    InputError
        If `network` has no such neuron or group.
    """
    if name in network:
        return (name,)
    if name == INPUTS:
        return network.inputs
    if name in network.groups:
        return network.groups[name].names
    hint = format_suggestion(name, [*(neuron.name for neuron in network), *network.groups])
    raise InputError(f"there is no neuron or group {name!r}; {hint}")


class Linker:
    """Adds links to a network: dense blocks at once, and all others with one cycle check.

    Links with a delay are collected in `delayed_links`, because only unrolling can create them.
    """

    def __init__(self, network: Network, step_count: int | None, issues: IssueCollector) -> None:
        self.network, self.step_count, self.issues = network, step_count, issues
        self.delayed_links: list[tuple[int, Link]] = []
        self._pending: list[LocatedLink] = []
        self._rank = {neuron.name: rank for rank, neuron in enumerate(network)}

    def queue_links(self, path: KeyPath, links: Iterable[Link]) -> None:
        """Queue `links`, which the key at `path` declares, until `connect_plan` is called."""
        self._pending += zip(repeat(path), links)

    def connect_plan(self, plan: NetworkPlan) -> None:
        """Add the connections of `plan` and all queued links. Invalid ones become issues."""
        tied_endpoints = {
            split_arrow(connection.tied) for connection in plan.connections if connection.tied
        }
        originals = {
            connection.endpoints: connection
            for connection in plan.connections
            if tied_endpoints and not connection.tied
        }
        for connection in plan.connections:
            try:
                if connection.delay is None and plan.delayed_file_links:
                    self._validate_no_overlap(connection, plan.delayed_file_links)
                if not tied_endpoints and self._is_single_link(
                    connection
                ):  # fast path for long lists
                    link = Link(
                        connection.source,
                        connection.target,
                        connection.value,
                        connection.frozen,
                        connection.share,
                    )
                    self._pending.append((connection.path, link))
                elif connection.tied:
                    self._expand_connection(
                        connection, self._make_transposed_shares(connection, originals)
                    )
                else:
                    self._expand_connection(
                        connection,
                        self._make_share_names(connection).ravel()
                        if connection.endpoints in tied_endpoints
                        else None,
                    )
            except InputError as error:
                self.issues.add(connection.path, str(error))
        self._add_pending_links()

    def _validate_no_overlap(
        self, connection: Connection, delayed_links: set[tuple[str, str]]
    ) -> None:
        """Reject a connection without `delay` that includes a delayed link of the graph file."""
        for source, target in product(
            *(get_members(self.network, name) for name in connection.endpoints)
        ):
            if (source, target) in delayed_links:
                raise InputError(
                    f"the graph file already has {source} -> {target}, with a delay; list each "
                    "link by itself to change it, or write `delay: 0` to add an undelayed link"
                )

    def _expand_connection(self, connection: Connection, shares: Iterable[str] | None) -> None:
        sources, targets = (
            get_members(self.network, connection.source),
            get_members(self.network, connection.target),
        )
        values = _parse_weights(connection, len(sources), len(targets))
        pairs = zip(sources, targets) if connection.is_elementwise else product(sources, targets)
        if (
            shares is None
            and not (connection.share or connection.delay or connection.is_elementwise)
            and self._is_block(sources, targets)
        ):
            self.network.link_all(sources, targets, values, frozen=connection.frozen)
            return
        weights = values.ravel().tolist() if isinstance(values, np.ndarray) else repeat(values)
        links = (
            Link(source, target, weight, connection.frozen, share)
            for (source, target), weight, share in zip(
                pairs,
                weights,
                repeat(connection.share) if shares is None else shares,
            )
        )
        if not connection.delay:
            self.queue_links(connection.path, links)
        elif connection.delay < (self.step_count or 0):
            self.delayed_links += zip(repeat(connection.delay), links)
        else:
            raise InputError(
                f"a delay of {connection.delay} needs `unroll` of {connection.delay + 1} or more "
                "steps"
            )

    def _is_single_link(self, connection: Connection) -> bool:
        """Return whether `connection` is one link within a time step."""
        is_between_neurons = connection.source in self._rank and connection.target in self._rank
        return (
            is_between_neurons and not connection.delay and not isinstance(connection.value, list)
        )

    def _is_block(self, sources: Sequence[str], targets: Sequence[str]) -> bool:
        """Return whether these are several links in declaration order, so without a cycle."""
        if len(sources) * len(targets) <= 1:
            return False
        rank = self._rank.get  # an invalid neuron has no rank
        return max(rank(name, 0) for name in sources) < min(rank(name, 0) for name in targets)

    def _make_share_names(self, connection: Connection) -> np.ndarray:
        """Return a share name for each weight of a tied-to connection, with a row per source."""
        sources, targets = (
            get_members(self.network, connection.source),
            get_members(self.network, connection.target),
        )
        shares = [connection.share or f"w({a}, {b})" for a, b in product(sources, targets)]
        return np.array(shares, object).reshape(len(sources), len(targets))

    def _make_transposed_shares(
        self, connection: Connection, originals: dict[tuple[str, str], Connection]
    ) -> Iterable[str]:
        assert connection.tied
        if (endpoints := split_arrow(connection.tied)) is None or endpoints not in originals:
            hint = format_suggestion(connection.tied, map(" -> ".join, originals))
            raise InputError(f"there are no links {connection.tied!r} to tie to; {hint}")
        shares = self._make_share_names(originals[endpoints]).T
        rows, columns = (len(get_members(self.network, name)) for name in connection.endpoints)
        if shares.shape != (rows, columns):
            raise InputError(
                f"these links are {rows}×{columns}, but {connection.tied} transposed is "
                f"{len(shares)}×{shares.shape[1]}; tied layers must mirror each other"
            )
        return shares.ravel()

    def _add_pending_links(self) -> None:
        """Add the queued links. An invalid link rolls back the call, so retry without its entry."""
        current_path: KeyPath | None = None

        def track_links() -> Iterator[Link]:
            nonlocal current_path
            for path, link in self._pending:
                current_path = path
                yield link
            current_path = None

        while True:
            try:
                return self.network.add_links(track_links())
            except InputError as error:
                self.issues.add(current_path or self._find_cycle_path(str(error)), str(error))
                if current_path is None:  # each link is valid, but together they form a cycle
                    return None
                self._pending = [entry for entry in self._pending if entry[0] != current_path]

    def _find_cycle_path(self, message: str) -> KeyPath:
        """Return the key path of the last link on the cycle that `message` shows."""
        cycle = message.replace(";", " ")
        for path, link in reversed(self._pending):
            if f" {link.source} -> {link.target} " in cycle:
                return path
        return ("network",)


def _parse_weights(connection: Connection, rows: int, columns: int) -> float | np.ndarray | None:
    """Return the weights of `connection`. A flat list is valid for a single row or column."""
    if not isinstance(connection.value, list):
        return connection.value
    widths = sorted({len(row) for row in connection.value if isinstance(row, list)})
    if widths:
        is_valid = (len(connection.value), widths) == (rows, [columns])
    else:
        is_valid = min(rows, columns) == 1 and len(connection.value) == rows * columns
    if not is_valid:
        unit = f"rows of {' or '.join(map(str, widths))}" if widths else "numbers"
        raise InputError(
            f"there are {len(connection.value)} {unit}, but {connection.source} -> "
            f"{connection.target} needs {rows} rows "
            f"(one for each source) of {columns}"
        )
    return np.array(connection.value).reshape(rows, columns)
