"""Tab completion for debugger commands."""

import glob
import re
from collections.abc import Iterable

from neurosim import plot
from neurosim.core import ACTIVATIONS, PHASES, Network
from neurosim.debug.console.commands import COMMANDS, get_command
from neurosim.debug.editor import NEURON_SETTINGS
from neurosim.errors import InputError
from neurosim.explain import NOTATIONS
from neurosim.training import Options
from neurosim.values import KINDS, quote_name

DELIMITERS = " \t(),（），<>=+*"  # not -, @ or /, which occur in names and paths


def find_completions(line: str, network: Network) -> list[str]:
    """Return the commands, neurons of `network` or paths that complete the last word of `line`."""
    word = re.split(f"[{DELIMITERS}]", line)[-1]
    prefix = line.removesuffix(word).lstrip()
    try:
        command = get_command(prefix.split()[0]).name if prefix else None
    except InputError:
        return []
    if command in ("save", "plot") and " around " not in prefix:
        kinds = plot.KINDS if prefix.split() == ["plot"] else ()
        files = sorted(glob.glob(glob.escape(word) + "*"))
        return [*(kind for kind in kinds if kind.startswith(word)), *files]
    candidates = _get_candidates(command, prefix, network)
    return [
        candidate for candidate in candidates if candidate.lstrip('"').startswith(word.lstrip('"'))
    ]


def _get_candidates(command: str | None, prefix: str, network: Network) -> Iterable[str]:
    neurons = [quote_name(neuron.name) for neuron in network]
    values = [kind + "(" * bool(argument_count) for kind, argument_count in KINDS.items()]
    if (call := re.search(r"\b(\w+)[(（][^()（）]*$", prefix)) and call[1] in {
        *KINDS,
        *NEURON_SETTINGS,
    }:
        return neurons
    match command:
        case None:
            return COMMANDS
        case "break" if " if " not in prefix:
            return [*neurons, *PHASES, "if"]
        case "set" if "=" not in prefix:
            settings = (f"{setting}(" for setting in NEURON_SETTINGS)
            return ["w(", "theta(", "bias(", *settings, *Options.model_fields]
        case "set" | "add" if re.match(r"set\s+activation|add\s+\S", prefix):
            return ACTIVATIONS
        case "break" | "watch" | "print" | "display" | "set" | "history":
            return values
        case "explain" | "freeze" | "unfreeze":
            return [*neurons, "w(", "theta(", "bias("]
        case "remove" | "link" | "unlink" | "clamp" | "unclamp":
            return neurons
        case "show" | "why" | "plot":
            return neurons
        case "attribution":
            return map(quote_name, network.outputs)
        case "row" | "top-losses" | "importance":
            return ["test"]
        case "goto":
            return ["epoch", "sample"]
        case "notation":
            return NOTATIONS
        case "help":
            return [*COMMANDS, "values"]
    return []
