import copy
import random
import re
from contextlib import suppress

import pytest

import neurosim
from neurosim.scenario import dump_yaml, limits, list_examples, parse_yaml


def format_graph_scenario(links, neurons="{a: , b: , c: }", more=""):
    lines = "".join(f"\n    {link}" for link in links)
    return f"network:\n  inputs: [x]\n  neurons: {neurons}\n  outputs: [c]\n  links:{lines}\n{more}"


def test_all_issues_are_reported_with_line_value_and_fix(get_load_error):
    message = get_load_error("""
        network:
          inputs: [x]
          neurons:
            hidden: {treshold: 1, activation: sigmod}
            y:
            y:
          outputs: [y]
          links:
            x -> hiden: 1
            x -> y: 0,5
        data:
          samples:
            - {input: [0, 1], target: [1]}
        training: {rate: -1}
        epochs: 3
    """)
    assert message.splitlines() == [
        "8 mistakes",
        "  s.yaml, line 4: network.neurons.hidden.activation: 'sigmod' is not known; "
        "did you mean 'sigmoid'?",
        "  s.yaml, line 4: network.neurons.hidden.treshold: unknown key; did you mean 'threshold'?",
        "  s.yaml, line 6: 'y' is listed twice; remove or rename one",
        "  s.yaml, line 9: network.links.x -> hiden: there is no neuron or group 'hiden'; "
        "did you mean 'hidden'?",
        "  s.yaml, line 10: network.links.x -> y: '0,5' should be a number, a list or a mapping "
        "(key: value); write it without a comma, and any decimals after a point",
        "  s.yaml, line 13: data.samples.1.input: has 2 values, but the network has 1 input; "
        "give one for each",
        "  s.yaml, line 14: training.rate: -1 must be at least 0",
        "  s.yaml, line 15: epochs: unknown key; it belongs under 'training'",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            format_graph_scenario(["a -> b:", "b -> c:", "c -> a:"]),
            ["line 8", "loop, a -> b -> c -> a;", "delay"],
        ),
        (format_graph_scenario(["a -> a:"]), ["line 6", "loop, a -> a;"]),
        (format_graph_scenario(["x -> a: 1", "x -> a: 2"]), ["line 7", "'x -> a' is listed twice"]),
        (format_graph_scenario(["x -> a:", "inputs -> a:"]), ["line 7", "x -> a is linked twice"]),
        (
            format_graph_scenario(["- {from: x, to: a}", "- {from: x, to: a}"]),
            ["line 7", "linked twice"],
        ),
        (format_graph_scenario(["- {form: x, to: a}"]), ["line 6", "did you mean 'from'?"]),
        (format_graph_scenario(["- {from: x}"]), ["line 6", "'to' is missing"]),
        (format_graph_scenario(["a -> x:"]), ["line 6", "leads into an input"]),
        (format_graph_scenario(["a to b:"]), ["line 6", "`source -> target`"]),
        (format_graph_scenario(["x -> a: .nan"]), ["line 6", ".nan should be a finite number"]),
        (format_graph_scenario(["x -> a: {delay: 1}"]), ["line 6", "needs `unroll`"]),
        (
            format_graph_scenario(["x -> a: {value: 1, share: k}", "x -> b: {value: 2, share: k}"]),
            ["line 7", "'k'"],
        ),
        (
            format_graph_scenario(["x -> g: [[1, 2]]"], "{g: {size: 3}, c: }"),
            ["1 rows of 2", "1 rows (one", "of 3"],
        ),
        (format_graph_scenario(["x -> c:"], "{c: {bias: 1, threshold: 1}}"), ["line 3", "both"]),
        (
            format_graph_scenario(["x -> c:"], "{c: {threshold: true}}"),
            ["line 3", "true is not a number"],
        ),
        (
            format_graph_scenario(["x -> c:"], "{c: , c1: {size: 2}, g: {size: 2}, g2: }"),
            ["already a neuron 'g2'"],
        ),
        (
            format_graph_scenario(["x -> c:"], more="training: {loss: softmax}"),
            ["line 7", "needs linear outputs"],
        ),
        (
            format_graph_scenario(["x -> c:"], more="  hidden: [2]"),
            ["line 7", "cannot be used with neurons"],
        ),
        ("network: {inputs: 1, neurons: {y: }}", ["no neuron is an output"]),
        ("network: {hidden: [2]}", ["left to the data"]),
        ("network: {layers: [2, 0, 1]}", ["network.layers.2: 0 must be at least 1"]),
        ("network: {layers: [2, 1], weights: [1, 2]}", ["2 entries, but 1 layers"]),
        ("network: {layers: [1, 1]}\ndata: {file: t.csv}", ["line 2", "there is no file"]),
        ("network: {layers: [1, 1]}\ndata: {scale: false}", ["line 2", "only with a table"]),
        ("network: {layers: [3, 3]}\ndata: {file: 'example:iris.csv'}", ["3 inputs", "gives 4"]),
        ("network: {layers: [1, 1]}\ndata: {samples: [{input: 1}]}", ["target: is missing"]),
        ("network: {layers: [1, 1]}\nformat: 2", ["line 2", "2 should be 1"]),
        ("training: {rate: 1}", ["'network' is missing"]),
        (format_graph_scenario(["- x -> a: 1"]), ["line 6", "remove its dash"]),
        (format_graph_scenario(["x -> c = 1"]), ["line 5", "as in `links: {x1 -> h: 0.5"]),
        (format_graph_scenario(["x -> c:"], "[c]"), ["line 3", "as in `neurons: {h: "]),
        (
            format_graph_scenario(["x -> c:"], "{c: {bias:1}}"),
            ["line 3", "a space after the colon"],
        ),
        (
            format_graph_scenario(["x -> c:"], "{c: {activation: softmax}}"),
            ["line 3", "`loss: softmax`"],
        ),
        (
            format_graph_scenario(["x -> g2:"], "{g: {sise: 2}, c: }"),
            ["line 3", "did you mean 'size'?"],
        ),
        ("network: {layers: [1, 1]}\ntraining: {epochs: 1e3}", ["1e3 should", "write 1000"]),
        ("network: {layers: [1, 1]}\nformat: '1'", ["'1' should be 1; remove the quotes"]),
        ("network: {layers: [2, 1]}\ndata: {samples: [{input: [a, 1]}]}", ["be a number"]),
        (
            "network: {layers: [1, 1]}\ndata: {target: a, samples: [{input: 1, target: 1}]}",
            ["there is no table"],
        ),
        ("just words", ["not a scenario"]),
        ("", ["not a scenario"]),
    ],
)
def test_one_issue_produces_one_message(get_load_error, text, expected):
    message = get_load_error(text)
    assert "\n" not in message and message.startswith("s.yaml")
    assert [part for part in expected if part not in message] == []


@pytest.mark.parametrize(
    "text",
    [
        format_graph_scenario(["x -> q:"], more="  colour: red"),
        format_graph_scenario(["x -> q:"]).replace("outputs", "output"),
        format_graph_scenario(["x -> q:"]).replace("links", "link"),
        format_graph_scenario(["- {from: x, to: q}", "- {from: x, to: a, value: much}"]),
        format_graph_scenario(
            ["x -> q:"], more="data: {samples: [{input: 1, target: 1}, {input: a, target: 1}]}"
        ),
    ],
)
def test_a_malformed_key_does_not_hide_other_issues(get_load_error, text):
    message = get_load_error(text)
    assert message.startswith("2 mistakes")
    assert re.search(r"line 6: network.links?.[^:]*: there is no neuron or group 'q'", message)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("```yaml\nnetwork:\n```", "line 1: a code fence"),
        ("training:\n  rate:\xa00.5\n  epochs: 2", "line 2: a no-break space"),
        ("format: 1\ntraining：\n  rate：0.5", "line 2: a full-width colon"),
        ("training:\n  rate: 1\n  epochs:2\ndata:", "line 3: could not find expected ':'"),
        ("data: {samples: [{input: [1 0.5], target: 1}]}", "put plain commas between numbers"),
        ("data: {samples: [{input: [1，0.5], target: 1}]}", "put plain commas between numbers"),
        ("o(h1): 0.59", "holds answers, not a scenario"),
    ],
)
def test_invalid_pasted_characters_are_named(get_load_error, text, expected):
    assert expected in get_load_error(text)


def test_typeset_signs_and_comment_only_sections_are_accepted(load_text):
    sim = load_text(format_graph_scenario(["x → c: −0.5"], more="training:\n  # rate: 1"))
    assert (sim.network["c"].weights, sim.options.rate) == ({"x": -0.5}, 0.5)


def test_the_link_limit_is_checked_before_parsing(get_load_error, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINKS", 2)
    assert "over the limit of 2 links" in get_load_error(
        format_graph_scenario(["x -> a:", "x -> b:", "x -> c: ]"])
    )


def test_a_link_override_ignores_whitespace_around_the_arrow(load_text):
    assert load_text(format_graph_scenario(["x -> c: 1"]), {"network.links.x->c": 3}).network[
        "c"
    ].weights == {"x": 3}


def test_an_invalid_override_is_not_attributed_to_the_file(get_load_error):
    message = get_load_error(
        "network: {layers: [1, 1]}\ntraining: {rate: 1}", {"training.rate": "fast"}
    )
    assert message.startswith("s.yaml, as set: training.rate: 'fast' is not a valid rate")


def test_a_misspelled_file_or_example_gets_a_suggestion(write_file):
    write_file("", "mine.yaml")
    write_file("", "mi.yaml")
    for typed, meant in ("mine.yml", "mine.yaml"), ("mi", "mi.yaml"), ("mazr", "mazur"):
        with pytest.raises(neurosim.InputError, match=f"did you mean '{meant}'"):
            neurosim.load(typed)


@pytest.mark.parametrize(
    "network",
    [
        "{layers: [100000, 100000]}",
        "{layers: [900000, 1, 900000]}",
        "{layers: [10, 1000000000000]}",
        "{layers: [100, 100], unroll: 1000}",
        "{inputs: {shape: [100000, 100000]}, neurons: {y: }}",
        "{inputs: {shape: [500, 500]}, neurons: {c: {convolution: {from: inputs, kernel: 250}}}}",
    ],
)
def test_a_network_over_the_limits_is_rejected_before_it_is_built(
    get_load_error, monkeypatch, network
):
    monkeypatch.delattr(neurosim.Network, "add_input")
    message = get_load_error(f"network: {network}")
    assert "over the limit of" in message or "at most 1,000,000" in message


def test_the_issue_list_is_truncated(get_load_error):
    message = get_load_error(format_graph_scenario([f"x -> n{k}:" for k in range(1000)]))
    assert message.startswith("more than 20 mistakes") and len(message.splitlines()) == 21


FUZZ_VALUES = [
    *(None, True, False, 0, 1, 2, -1, 0.5, 1e308, 10**25, float("inf")),
    *("", " ", "\0", "h", "y", "x1", "inputs", "x1 -> h", "tanh", "all", "example:iris.csv", "."),
    *([], [[]], [1], [1, 2], [[1], [2, 3]], ["h"], [None], {}, {"size": 2}, {"shape": [2]}),
    *({"from": "inputs", "kernel": 1}, {"share": "k"}, {"delay": 1}, {"tied": "h -> y"}),
]
FUZZ_KEYS = [
    *("unroll", "hidden", "layers", "inputs", "outputs", "tied", "pretrain", "weights", "biases"),
    *("size", "pool", "convolution", "bias", "frozen", "value", "file", "test", "target", "state"),
    *("thinned", "link", "nuerons", "sampels", "treshold", "netwrok", "entries"),
    *("event", "sample", "sums", "groups", "labels", "h -> h", "y -> h", "", "stride", "graph"),
]


def mutate_document(document, rng):
    """Replace, remove or add a value anywhere, the upper levels as often as the lower."""
    content = document
    while True:
        key = rng.choice(list(content) if isinstance(content, dict) else range(len(content)))
        if not (isinstance(content[key], dict | list) and content[key] and rng.random() < 0.75):
            break
        content = content[key]
    if (chance := rng.random()) < 0.15 and len(content) > 1:
        del content[key]
    else:
        key = rng.choice(FUZZ_KEYS) if chance < 0.5 and isinstance(content, dict) else key
        content[key] = copy.deepcopy(rng.choice(FUZZ_VALUES))


def list_fuzz_documents():
    texts = [list_examples()[name].read_text("utf-8") for name in ("xor", "xor-shortcut", "and")]
    texts.append("""
        network:
          inputs: {shape: [3]}
          neurons:
            c: {convolution: {from: inputs, kernel: [2], padding: 1, weights: [[[1, 2]]]}}
            h: {pool: {from: c, kernel: 2}}
            y: {size: 2}
          outputs: [y]
          links: [{from: h, to: y}, {from: y, to: y, delay: 1}]
          unroll: 2
        data: {samples: [{input: [[1, 2, 3], [4, 5, 6]], target: [0, 1]}]}
    """)
    for name in "xor", "iris":
        sim = neurosim.load(name, {"training.optimizer": "adam", "network.hidden": 1})
        sim.train(1)
        for _ in range(sim.events_per_sample - 1):
            sim.step()
        neurosim.save(sim, "model.yaml")
        with open("model.yaml", encoding="utf-8") as file:
            texts.append(file.read())
    return texts


def test_fuzzed_scenarios_load_or_raise_input_error(load_text, round_count=500, seed=0):
    rng, texts = random.Random(seed), list_fuzz_documents()
    loaded = 0
    for _ in range(round_count):
        text = rng.choice(texts)
        if rng.random() < 0.2:
            at = rng.randrange(len(text))
            text = (
                text[:at] + rng.choice("[]{}:,-&*!|>'\"#%?\n\t 0") + text[at + rng.randrange(4) :]
            )
        else:
            document = parse_yaml(text, "seed")
            for _ in range(rng.randint(1, 2)):
                mutate_document(document, rng)
            text = dump_yaml(document)
        with suppress(neurosim.NeurosimError):
            sim = load_text(text)
            loaded += 1
            sim.finish_sample()
            neurosim.save(sim, "again.yaml")
    assert round_count / 50 < loaded < round_count / 2
