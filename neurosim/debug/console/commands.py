"""The table of debugger commands, with the grammar and help text of each."""

import re
from typing import NamedTuple

from neurosim.core import PHASES
from neurosim.errors import InputError, format_suggestion
from neurosim.values import KINDS
from neurosim.values.quoting import QUOTED

_NUMBER = r"\d[\d,_]{0,24}"
_COUNT = rf"({_NUMBER})?"
_TEXT = "(.+)"
_NAME = rf"({QUOTED}|[^\s,=＝]+)"
_LINK = rf"{_NAME}(?:\s*+(?:,|->|→)\s*+|\s++){_NAME}"
_WORD_END = r"(?:\s++|$)"
_PART_AND_COUNT = rf"(?:(train|test){_WORD_END})?{_COUNT}"


class Command(NamedTuple):
    """The syntax and help text of one command."""

    name: str
    arguments: str
    pattern: str  # a regular expression with a group for each argument
    summary: str
    examples: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    is_repeatable: bool = True  # whether an empty line runs it again

    @property
    def usage(self) -> str:
        """The name followed by the argument synopsis, such as `step [N]`."""
        return f"{self.name} {self.arguments}".strip()

    def parse_arguments(self, text: str) -> tuple[str | None, ...]:
        """Return the arguments in `text`, with None for each omitted one.

        Raises
        ------
        InputError
            If `text` does not match `pattern`.
        """
        if (match := re.fullmatch(self.pattern, text)) is None:
            example = f", as in `{self.examples[0]}`" if self.examples else ""
            line = f"{self.name} {text}".strip()
            raise InputError(f"cannot read {line!r}", f"write `{self.usage}`{example}")
        return match.groups()


# fmt: off
SECTIONS = {
    "Execution": [
        Command("step", "[N]", _COUNT, "Run one event, or N.", ("step 3",), ("s",)),
        Command("next", "", "", "Run one phase, such as the forward pass.", aliases=("n",)),
        Command("finish", "", "", "Run to the end of this sample.", aliases=("fin",)),
        Command("continue", "", "", "Run to a breakpoint or the end of training.",
                aliases=("c", "cont")),
        Command("reverse-step", "[N]", _COUNT, "Undo one event, or N.",
                ("reverse-step 3",), ("rs",)),
        Command("reverse-continue", "", "", "Go back to the previous breakpoint hit.",
                aliases=("rc",)),
        Command("goto", "epoch E [sample S]",
                rf"(?=.)(?:epoch\s+({_NUMBER}){_WORD_END})?(?:sample\s+({_NUMBER}){_WORD_END})?"
                rf"(?:event\s+({_NUMBER}))?",
                "Go to the start of a sample, earlier or later.",
                ("goto epoch 500", "goto epoch 2 sample 3", "goto epoch 2 sample 3 event 7",
                 "goto sample 4")),
    ],
    "Breakpoints": [
        Command("break", "[NEURON] [PHASE] [if CONDITION]",
                rf"(?=.)(?:({QUOTED}|.+?){_WORD_END})??(?:({'|'.join(PHASES)}){_WORD_END})?(?:if\b(.*))?",
                "Stop after an event; `if` alone: after a sample.",
                ("break h1 backward if abs(delta(h1)) < 1e-6", "break h1", "break update",
                 "break backward if abs(delta) > 0.1", "break if mean(o(hidden)) < 0.01",
                 "break if train_error < 0.1",
                 "break if E < 0.01 and sample == 1"), ("b",), False),
        Command("watch", "EXPR", _TEXT, "Stop at the end of each sample that changes a value.",
                ("watch w(x1, h1) > 0", "watch theta(h1)"), is_repeatable=False),
        Command("delete", "[N ...]", r"((?:\d{1,9}\b[\s,]*+)*+)",
                "Delete these entries of `info`, or else all.",
                ("delete 2", "delete"), is_repeatable=False),
        Command("info", "", "(?:b|break|breakpoints|watch|watchpoints|display)?",
                "List the breakpoints, watches and displays.", aliases=("i",)),
    ],
    "Inspection": [
        Command("where", "", "", "Show the position, sample and next event.",
                aliases=("w", "bt")),
        Command("show", "NEURON", _TEXT, "Show a neuron's values and pending messages.",
                ("show h1",)),
        Command("print", "EXPR", _TEXT, "Print a value; `help values` lists them.",
                ("print E", "print delta(h1) * o(x1)"), ("p",)),
        Command("display", "EXPR", _TEXT, "Print a value at every stop.", ("display w(x1, h1)",),
                is_repeatable=False),
        Command("explain", "[NEURON | w(A, B)]", "(.+)?",
                "Show the formulas with the numbers filled in.",
                ("explain h1", "explain w(x1, h1)", "explain theta(h1)", "explain E", "explain")),
        Command("why", "NEURON", _TEXT, "Decompose δ into its paths to the outputs.", ("why h1",)),
        Command("row", "[N | test N | INPUTS]", "(.+)?", "Inspect a row without training on it.",
                ("row 3", "row 0.5, 0.2", "row 0.5, 0.2 -> 1", "row")),
        Command("top-losses", "[test] [N]", _PART_AND_COUNT,
                "List the rows with the largest error.", ("top-losses", "top-losses 3")),
        Command("importance", "[test] [N]", _PART_AND_COUNT,
                "Rank neurons by the error on ablation.", ("importance", "importance 3")),
        Command("attribution", "[OUTPUT]", "(.+)?", "Split a prediction among the inputs.",
                ("attribution", "attribution y1")),
        Command("history", "EXPR[; EXPR ...]", r"(.+?)(?:\s++by\s++(sample|epoch))?",
                "Tabulate values over the run so far.",
                ("history delta(h1); w(x1, h1)", "history E by sample"), is_repeatable=False),
        Command("gradcheck", "", "", "Check this sample's gradients by finite differences."),
        Command("diagnose", "", "", "Report why the network does not learn.", is_repeatable=False),
        Command("notation", "[bias | threshold]", r"(\S+)?", "Choose the symbols of the formulas.",
                ("notation threshold",)),
        Command("plot", "[KIND] FILE [OPTIONS]",
                rf"(?:([\w-]++)\s++)?({QUOTED}|.+?)(\s++symbols)?(?:\s++paths\s++(\d{{1,9}}))?"
                r"(?:\s++around\s++(.+)|\s++of\s++(.+))?",
                "Draw the current state as PNG, SVG or PDF.",
                ("plot now.png", "plot h1.svg around h1", "plot boundary regions.pdf",
                 "plot book.svg symbols", "plot why.png paths 2 of h1",
                 "plot history run.png of E; w(x1, h1)", 'plot "first try.png"'),
                is_repeatable=False),
    ],
    "Editing": [
        Command("set", "TARGET = VALUE", r"(.+?[])）]|[\w.]+)\s*+[=＝](.+)",
                "Change a parameter, a neuron or a training option.",
                ("set w(x1, h1) = 0.3", "set theta(h1) = theta(h1) / 2",
                 "set activation(h1) = relu", "set aggregation(h1) = max", "set dropout(h1) = 0.2",
                 "set rate = 0.1", "set optimizer = adam"), is_repeatable=False),
        Command("freeze", "PARAMETER | NEURON", _TEXT, "Exclude it from updates.",
                ("freeze w(x1, h1)", "freeze h1"), is_repeatable=False),
        Command("unfreeze", "PARAMETER | NEURON", _TEXT, "Include it in updates again.",
                ("unfreeze h1",), is_repeatable=False),
        Command("add", "NAME [ACTIVATION]", rf"{_NAME}(?:\s++(\S+))?", "Add a hidden neuron.",
                ("add h3 relu", "add h4"), is_repeatable=False),
        Command("remove", "NEURON", _TEXT, "Remove a neuron and its links.", ("remove h2",),
                is_repeatable=False),
        Command("link", "A B [= EXPR]", rf"{_LINK}(?:\s*+[=＝](.+))?", "Add a link from A to B.",
                ("link h1 h2 = 0.5", "link h1 h2"), is_repeatable=False),
        Command("unlink", "A B", _LINK, "Remove the link from A to B.", ("unlink x1 h1",),
                is_repeatable=False),
        Command("clamp", "NEURON = EXPR", rf"({QUOTED}|.+?)\s*+[=＝](.+)",
                "Make a neuron send a constant.", ("clamp h1 = 0",), is_repeatable=False),
        Command("unclamp", "NEURON", _TEXT, "Make it send its own output again.", ("unclamp h1",),
                is_repeatable=False),
        Command("undo", "", "", "Revert the last edit, and go to its position.",
                is_repeatable=False),
        Command("edits", "", "", "List the edits with their positions."),
        Command("save", "FILE", _TEXT, "Write a model that resumes at this event.",
                ("save model.yaml",), is_repeatable=False),
    ],
    "Other": [
        Command("help", "[COMMAND | values]", r"(\S+)?", "List the commands, or give examples.",
                ("help break",), ("h", "?"), False),
        Command("quit", "", "", "Exit the debugger.", aliases=("q", "exit")),
    ],
}
# fmt: on
COMMANDS = {command.name: command for section in SECTIONS.values() for command in section}
_COMMANDS_BY_WORD = {
    word: command for command in COMMANDS.values() for word in (command.name, *command.aliases)
}
# Hints for words, mostly from gdb and pdb, whose closest command name would be misleading.
_HINTS = {
    **dict.fromkeys(KINDS, "to see a value, `print` it"),
    **dict.fromkeys(("back", "reverse"), "to go back in time, use `reverse-step`"),
    **dict.fromkeys(PHASES, "that is a phase; `next` runs one, and `break` stops in one"),
    **dict.fromkeys(("run", "r", "train"), "to train, use `continue`"),
    **dict.fromkeys(("restart", "start"), "to start again, use `goto epoch 1`"),
    **dict.fromkeys(("clear", "undisplay", "unwatch"), "use `delete`, with a number from `info`"),
}

VALUES_HELP = """\
net(h)  z(h)  o(h)  delta(h)    Σ w·x;  net − θ;  f(z);  −∂E/∂z
p(y)  target(y)                 an output's prediction (under softmax, its probability) and target
w(x, h)  dw(x, h)  grad(x, h)   a weight, its step in this sample, and ∂E/∂w
grad(x)  grad_bias(h)           ∂E/∂o of a neuron or an input;  ∂E/∂b
theta(h)  dtheta(h)             the threshold and its step
bias(h)  dbias(h)               the same with the opposite sign
E  epoch  sample                this sample's error, and its position, counted from 1
train_error  test_error         the summed errors of the last finished epoch
accuracy  test_accuracy         with the present weights; for numbers, rmse and test_rmse

Combine them with + - * / // % **, < <= > >= == !=, and, or, not, abs, min and max.
mean, min, max and sum combine the values of a group: mean(o(hidden)), sum(o(h) == 0).
In a breakpoint, a value without a neuron is that of the event's neuron: abs(delta) > 1.
The formulas' symbols are also accepted: δ[h] or δ(h), ω[x,h], MSE_d.
A name that contains a bracket or a comma goes in quotes: o("length (cm)")."""


def get_command(word: str) -> Command:
    """Return the command whose name or alias is `word`.

    Raises
    ------
    InputError
        If there is no such command.
    """
    if word not in _COMMANDS_BY_WORD:
        hint = _HINTS.get(word) or format_suggestion(word, COMMANDS)
        raise InputError(f"there is no command {word!r}", hint)
    return _COMMANDS_BY_WORD[word]


def format_help(topic: str | None) -> list[str]:
    """Return the help lines for a command name or `values`, or the command list for None.

    Raises
    ------
    InputError
        If `topic` is unknown.
    """
    if topic == "values":
        return VALUES_HELP.splitlines()
    if topic is not None:
        command = get_command(topic)
        aliases = f"   (short: {', '.join(command.aliases)})" if command.aliases else ""
        examples = [f"    {example}" for example in command.examples]
        return [command.usage + aliases, f"  {command.summary}", *examples]
    lines, width = [], max(len(command.usage) for command in COMMANDS.values())
    for title, section in SECTIONS.items():
        lines.append(title)
        for command in section:
            aliases = command.aliases[0] if command.aliases else ""
            lines.append(f"  {aliases:3} {command.usage:{width}}  {command.summary}")
    return [*lines, "An empty line repeats the last command, Tab completes, and Ctrl-C pauses."]
