"""The schema of a scenario. docs/scenario.schema.json is `Document` as JSON Schema."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    WithJsonSchema,
)

from neurosim.core import ACTIVATIONS, AGGREGATIONS, LOSSES
from neurosim.scenario import limits
from neurosim.scenario.parsing.scalars import get_source_text
from neurosim.scenario.persistence.state_section import State
from neurosim.training.options import Count, Options, StrictModel


def _coerce_to_string(value: Any) -> Any:
    return get_source_text(value) if isinstance(value, int | float) else value


def _coerce_to_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _reject_true(value: bool) -> bool:
    if value:
        raise ValueError(
            "true is not a number; give one, leave it empty to draw it, or write false"
        )
    return value


def _reject_loss_name(value: Any) -> Any:
    if isinstance(value, str) and value in LOSSES and (loss := LOSSES[value]).normalizes_outputs:
        raise ValueError(
            f"{value} is a loss; write {loss.output_activation} here, "
            f"and `loss: {value}` under training"
        )
    return value


def _get_matrix_layout(value: Any) -> str:
    items = value if isinstance(value, list) else []
    first_item = next((item for item in items if item is not None), None)
    return "rows" if isinstance(first_item, list) else "flat"


def _make_list_validator(item: Any) -> Any:
    """Return a validator that also accepts a single `item` in place of a list."""
    return BeforeValidator(_coerce_to_list, json_schema_input_type=item | list[item])


Text = Annotated[str, BeforeValidator(_coerce_to_string, json_schema_input_type=str | float | bool)]
Names = Annotated[list[Text], _make_list_validator(Text)]
Size = Annotated[int, Field(ge=1, le=limits.MAX_NEURONS)]
Sizes = Annotated[list[Size], _make_list_validator(Size)]
NonNegativeSize = Annotated[int, Field(ge=0, le=limits.MAX_NEURONS)]
if TYPE_CHECKING:
    ActivationName = str
    AggregationName = str
else:
    AggregationName = Literal[*AGGREGATIONS]
    ActivationName = Annotated[Literal[tuple(ACTIVATIONS)], BeforeValidator(_reject_loss_name)]
OnlyFalse = Annotated[bool, AfterValidator(_reject_true), WithJsonSchema({"const": False})]
Matrix = Annotated[
    Annotated[list[list[float]], Tag("rows")] | Annotated[list[float], Tag("flat")],
    Discriminator(_get_matrix_layout),
]
MaskedMatrix = Annotated[
    Annotated[list[list[float | None] | None], Tag("rows")]
    | Annotated[list[float | None], Tag("flat")],
    Discriminator(_get_matrix_layout),
]
Probability = Annotated[float, Field(ge=0, lt=1)]
Frozen = Annotated[bool, Field(description="Training does not change it.")]
Share = Annotated[Text | None, Field(description="Values with the same share are one parameter.")]


class Parameter(StrictModel):
    """A threshold or a bias, with its flags."""

    value: float | list[float] | None = Field(default=None, description="Random if empty.")
    frozen: Frozen = False
    share: Share = None


Threshold = float | OnlyFalse | list[float] | Parameter | None


class Weight(StrictModel):
    """The weight of a link, or the weights between two groups."""

    value: float | Matrix | None = Field(
        default=None, description="A number, or a row for each source. Random if empty."
    )
    frozen: Frozen = False
    share: Share = None
    delay: NonNegativeSize = Field(
        default=0, description="Under `unroll`: how many steps later the link arrives."
    )
    tied: Text | None = Field(
        default=None,
        description="Use the weights of these links, such as `inputs -> h`, transposed.",
    )


class Link(Weight):
    """A link in list form."""

    source: Text = Field(alias="from", description="A neuron or a group.")
    target: Text = Field(alias="to", description="A neuron or a group.")


class Window(StrictModel):
    """A window that slides over a group."""

    source: Text = Field(alias="from", description="The group that it slides over.")
    kernel: Size | list[Size] = Field(description="Its width, or its rows and columns.")
    stride: Size | list[Size] | None = Field(
        default=None,
        description="The step: by default 1 for a convolution, the kernel for pooling.",
    )


class Pool(Window):
    """Pooling: a window slides over each channel of a group."""

    aggregation: Literal["sum", "max"] = Field(
        default="sum", description="`sum` gives the window's average, and `max` its maximum."
    )


class Convolution(Window):
    """Shared kernels slide over a group."""

    channels: Size = Field(default=1, description="The number of kernels.")
    padding: NonNegativeSize | list[NonNegativeSize] = Field(
        default=0, description="Zeros on each side of the source."
    )
    weights: list[Any] | None = Field(
        default=None,
        description="Nested as [kernel][source channel][row][column]. Random if omitted.",
    )


class Cells(StrictModel):
    """Under `unroll`: a layer of recurrent cells."""

    sources: Names = Field(
        alias="from", min_length=1, description="The neurons or groups it reads."
    )
    size: Size = Field(description="The number of cells.")


class Lstm(Cells):
    """Under `unroll`: a layer of LSTM cells."""

    forget_bias: float | None = Field(
        default=1.0, description="The initial bias of the forget gates. Random if empty."
    )


class Neurons(StrictModel):
    """One neuron, or a group of them."""

    size: Size | None = Field(
        default=None, description="Makes a group: `g` becomes g1, g2 and so on."
    )
    activation: ActivationName | None = Field(
        default=None, description="By default, the network's for a sum, and otherwise linear."
    )
    aggregation: AggregationName = Field(
        default="sum", description="How the weights and inputs combine into net."
    )
    dropout: Probability = Field(
        default=0.0, description="The probability that the output is 0 in a training sample."
    )
    clamp: float | None = Field(
        default=None, description="A constant that replaces the output. No δ passes back."
    )
    threshold: Threshold = Field(default=None, description="θ, subtracted; false for none.")
    bias: Threshold = Field(default=None, description="−θ, added; false for none.")
    convolution: Convolution | None = None
    pool: Pool | None = None
    lstm: Lstm | None = None
    gru: Cells | None = None
    rnn: Cells | None = None


class Grid(StrictModel):
    """Inputs that form a signal or an image, listed row by row with the channels innermost."""

    shape: Sizes = Field(min_length=1, max_length=2, description="[length] or [rows, columns].")
    channels: Size = Field(default=1, description="The values at each position.")


class Group(StrictModel):
    """A name for neurons that are declared elsewhere."""

    neurons: Names = Field(description="Its members, in order.")
    shape: Sizes | None = Field(default=None, description="For figures; the channels come last.")


class Uniform(StrictModel):
    """Initial values drawn from a uniform distribution."""

    uniform: list[float] = Field(min_length=2, max_length=2, description="[low, high].")
    decimals: int | None = Field(
        default=None, ge=0, le=15, description="Round, for a hand calculation."
    )


class GraphFile(StrictModel):
    """Neurons and links from an edge list, or from a GraphML, GEXF, GML or SIF file."""

    file: str = Field(description="Relative to the scenario.")
    source: Text = Field(
        default="1", description="An edge list's column of sources: name or number."
    )
    target: Text = Field(default="2", description="Its column of targets.")
    weight: Text | None = Field(
        default=None, description="The column or attribute with the weights."
    )
    repeats: Literal["error", "sum"] = Field(
        default="error", description="A pair that is listed again."
    )
    encoding: bool = Field(
        default=True, description="Apply the table encoding that an exported file stores."
    )


class Pretrain(StrictModel):
    """Initialize each hidden layer by training it as a restricted Boltzmann machine."""

    epochs: Count = Field(default=20, description="Passes through the samples, for each layer.")
    rate: float = Field(
        default=0.1, gt=0, le=100, description="The learning rate of contrastive divergence."
    )
    batch: Count = Field(default=10, description="Samples for each update.")


class Network(StrictModel):
    """The graph: as `layers` or `hidden`, or as `neurons` and `links`, or from a `graph` file."""

    inputs: Size | list[Text] | Grid | None = Field(
        default=None, description="Names, a count, or a shape. If omitted, they come from the data."
    )
    activation: ActivationName = Field(
        default="sigmoid", description="The default for every neuron."
    )
    init: Literal["auto", "xavier", "he"] | Uniform = Field(
        default="auto", description="The initializer of unspecified values."
    )
    redraw: bool = Field(
        default=False, description="Draw every value that is not frozen, also if it is given."
    )
    neurons: dict[str, Neurons | None] = Field(
        default={}, description="Neurons and groups, by name."
    )
    outputs: Names = Field(default=[], description="The neurons or groups that have a target.")
    links: dict[str, float | Matrix | Weight | None] | list[Link] = Field(
        default=[], description="`a -> b: weight`. Groups link all to all."
    )
    graph: GraphFile | None = None
    model: str | None = Field(
        default=None, min_length=1, description="An ONNX file, relative to the scenario."
    )
    layers: Sizes | None = Field(
        default=None, min_length=2, description="Sizes, from inputs to outputs."
    )
    hidden: Sizes | None = Field(
        default=None, description="Hidden sizes; inputs and outputs come from the data."
    )
    output_activation: ActivationName | None = Field(
        default=None, description="For the last layer."
    )
    dropout: Probability = Field(default=0.0, description="For every hidden layer.")
    weights: list[float | Matrix | Weight | None] | None = Field(
        default=None, description="For each layer, a row for each source."
    )
    thresholds: list[Threshold] | OnlyFalse | None = Field(
        default=None, description="For each layer."
    )
    biases: list[Threshold] | OnlyFalse | None = Field(
        default=None, description="For each layer; false for none, in any form of network."
    )
    tied: bool = Field(
        default=False, description="The later layers use the earlier weights, transposed."
    )
    unroll: Size | None = Field(
        default=None, description="Copy the network for this many time steps."
    )
    pretrain: Pretrain | None = None
    groups: dict[str, Group] = Field(default={}, description="More groups, for links and figures.")
    labels: dict[str, Text] = Field(
        default={}, description="The display label of each neuron, by name."
    )


class Sample(StrictModel):
    """One input with its target. A sequence or an image is a list of rows."""

    input: float | Matrix = Field(description="A number for each input neuron.")
    target: float | MaskedMatrix | None = Field(
        default=None, description="A number for each output neuron, or null for no error there."
    )


ColumnName = int | Text
Columns = Annotated[list[ColumnName], _make_list_validator(ColumnName)]


class Data(StrictModel):
    """The samples: written here, or in a table. A column is a name, or a number from 1."""

    samples: list[Sample] | None = Field(default=None, min_length=1, description="Used as written.")
    file: str | None = Field(default=None, description="A table, relative to the scenario.")
    test: Probability | str | list[Sample] | None = Field(
        default=None,
        description="The fraction of a table to hold out, a second table, or more samples.",
    )
    target: Columns = Field(
        default=[], description="By default the last column; `inputs` to autoencode."
    )
    inputs: Columns = Field(default=[], description="By default, all the other columns.")
    ignore: Columns = Field(default=[], description="Columns to exclude.")
    categories: Columns = Field(default=[], description="Columns whose numbers are categories.")
    scale: bool | Literal["range"] = Field(
        default=True,
        description="Each column to mean 0 and deviation 1; `range`: all together to 0..1.",
    )
    balance: bool = Field(default=False, description="Repeat the training samples of rare classes.")
    task: Literal["classification", "regression"] | None = Field(
        default=None, description="By default, inferred from the target."
    )
    header: bool | None = Field(
        default=None, description="Whether the first row names the columns."
    )
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="The decimal mark, where cells such as 1,500 are ambiguous."
    )
    sheet: str | int | None = Field(
        default=None, description="The name of a workbook's sheet; by default, the largest."
    )
    encoding: str | None = Field(
        default=None, description="The text encoding of `file`, such as cp1252."
    )
    every_step: bool = Field(
        default=False,
        description="Under `unroll`: every row of a sequence has a target, not just the last.",
    )


Answers = dict[str, float | str | None]


class Expectation(StrictModel):
    """The expected values of one training step."""

    epoch: Count = 1
    sample: Count = 1
    values: Answers = Field(description="Such as `delta(h): -0.0087`.")


class Document(StrictModel):
    """A neurosim scenario, or a saved model."""

    # `network` is optional for users: the default for a table is added before validation.
    model_config = ConfigDict(title="neurosim scenario", json_schema_extra={"required": []})

    format: Literal[1] = Field(default=1, description="The version of this format.")
    name: Text | None = None
    description: Text | None = None
    network: Network
    data: Data = Field(default_factory=Data)
    training: Options = Field(default_factory=Options)
    expect: Answers | list[Expectation] | None = Field(
        default=None, description="For `neurosim check`: values of the first step, or of several."
    )
    state: State | None = None

    @property
    def split_seed(self) -> int:
        """The seed of the test split. A saved model keeps its own under any `training.seed`."""
        saved_seed = self.state.split_seed if self.state else None
        return self.training.seed if saved_seed is None else saved_seed
