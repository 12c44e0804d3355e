import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurosim import InputError
from neurosim.scenario import dump_yaml, get_source_text, parse_setting, parse_yaml


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("-.5", -0.5),
        ("010", 10),
        ("+2", 2),
        ("no", "no"),
        ("on", "on"),
        ("1:30", "1:30"),
        ("1_000", "1_000"),
        ("2024-01-01", "2024-01-01"),
        ("'1'", "1"),
        ("false", False),
        ("~", None),
        ("{1: a, true: b}", {"1": "a", "true": "b"}),
        ("{w(a, b): 1, max(a, b, c): , E: 2}", {"w(a, b)": 1, "max(a, b, c)": None, "E": 2}),
        ("{a: &k [1, 2], b: *k}", {"a": [1, 2], "b": [1, 2]}),
    ],
)
def test_scalars_are_parsed_to_the_expected_types(text, value):
    read = parse_yaml(text, "f")
    assert read == value
    assert isinstance(read, type(value))


def test_the_source_text_of_numbers_survives_pickling():
    spellings = ["0.50", "0.5", "1e-3", "-0.0", "0", "007", "+1.", ".25"]
    numbers = pickle.loads(pickle.dumps(parse_yaml(f"[{', '.join(spellings)}]", "f")))
    assert list(map(get_source_text, numbers)) == spellings


ALIAS_BOMB = "k0: &k0 [x, x]\n" + "".join(
    f"k{n}: &k{n} [*k{n - 1}, *k{n - 1}]\n" for n in range(1, 60)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "f, line 3: 'a' is listed twice"),
        ("a:\n\tb: 1", "line 2: .* spaces, not tabs"),
        ("a: [1, 2\nb: 3", "line 2: .* from line 1"),
        ("a: !!python/object/apply:os.getcwd []", "line 1: tags such as"),
        ("a: 1\n---\nb: 2", "line 2: a second document"),
        ("a: &x [*x]", "needs a complete &x"),
        ("[1]: 2", "a key must be plain text"),
        ("{w(a, b}", "lacks its closing bracket"),
        ("a: \x01", "control characters"),
        pytest.param("[" * 33 + "]" * 33, "nested more than 32 deep", id="nesting"),
        pytest.param("[" * 100_000, "line 1: .*nest", id="endless nesting"),
        pytest.param(ALIAS_BOMB, "aliases repeat more than 1,000,000", id="aliases"),
    ],
)
def test_invalid_input_is_rejected(text, message):
    with pytest.raises(InputError, match=message):
        parse_yaml(text, "f")


WORDS = st.text(max_size=8) | st.sampled_from(["no", "1e3", "null", "true", "w(a", "a: b", "007"])
DATA = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**20), 10**20) | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=12,
)


@given(DATA)
@settings(max_examples=100)
def test_dump_and_parse_round_trip(data):
    assert repr(parse_yaml(dump_yaml(data), "f")) == repr(data)


def test_a_setting_is_a_key_and_a_yaml_value():
    assert parse_setting("network.init={uniform: [-1, 1]}") == (
        "network.init",
        {"uniform": [-1, 1]},
    )
    with pytest.raises(InputError, match="KEY=VALUE"):
        parse_setting("training.rate")
