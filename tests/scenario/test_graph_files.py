import networkx as nx
import numpy as np
import pytest

import neurosim
from neurosim.export import write as write_export

EDGES = "pre,post,strength\n a , h ,2\nb,h,3\nh,y,1\na,y,0.5\nh,y,4\n"


def format_graph_scenario(graph, more="inputs: [a, b], outputs: [y]"):
    return f"network: {{graph: {{{graph}}}, activation: linear, {more}}}"


def test_an_edge_list_gives_links_and_on_request_weights(write_file, load_text):
    write_file(EDGES, "e.csv")
    net = load_text(format_graph_scenario("file: e.csv, weight: strength, repeats: sum")).network
    assert (net["h"].weights, net["y"].weights) == ({"a": 2, "b": 3}, {"a": 0.5, "h": 5})
    drawn = load_text(
        format_graph_scenario("file: e.csv, source: pre, target: 2, repeats: sum")
    ).network
    assert abs(drawn["y"].weights["h"]) < 2


def test_the_row_order_does_not_affect_the_network(write_file, load_text):
    rows = [f"a,h{k}" for k in range(6)] + [f"h{k},y" for k in range(6)] + ["b,y"]
    results = []
    for order in rows, rows[::-1]:
        write_file("from,to\n" + "\n".join(order), "e.csv")
        sim = load_text(format_graph_scenario("file: e.csv"))
        results.append((sim.network.wiring.names, sim.predict([[1, 2]]).tobytes()))
    assert results[0] == results[1]


def test_graphml_round_trip_preserves_the_network(load_text):
    original = neurosim.load("mazur")
    nx.write_graphml(nx.DiGraph(original.network.graph), "g.graphml")
    sim = load_text("network: {graph: {file: g.graphml}}")
    assert np.array_equal(sim.predict([[1, 2]]), original.predict([[1, 2]]))
    assert sim.network["h1"].threshold_parameter.frozen


def test_headers_select_the_endpoints_and_unused_weights_add_a_note(write_file, load_text):
    write_file("To,From,Weight\ny,a,2\ny,b,3", "e.csv")
    sim = load_text(format_graph_scenario("file: e.csv"))
    assert list(sim.network["y"].weights) == ["a", "b"]
    assert "drew the weights; to read them, name one of Weight as graph.weight" in sim.origin.notes


def test_graphml_defaults_apply_to_missing_attributes(load_text):
    graph = nx.DiGraph([("a", "y", {"weight": 2.0, "share": "k"}), ("b", "y")])
    graph.nodes["a"].update(activation="linear", bias=0.0)
    graph.graph.update(node_default={"activation": "relu", "bias": 0.25})
    graph.graph.update(edge_default={"weight": 0.5, "share": "None"})
    nx.write_graphml(graph, "g.graphml")
    y = load_text(format_graph_scenario("file: g.graphml")).network["y"]
    assert (y.activation.name, y.bias, y.weights) == ("relu", 0.25, {"a": 2, "b": 0.5})


def test_graphml_orders_the_outputs_by_their_numbers(load_text):
    net = neurosim.load("mazur").network
    net.set_outputs(["o2", "o1"])
    nx.write_graphml(nx.DiGraph(net.graph), "g.graphml")
    assert list(load_text("network: {graph: {file: g.graphml}}").network.outputs) == ["o2", "o1"]


def test_under_unroll_every_link_is_delayed_and_inputs_stay_inputs(write_file, load_text):
    write_file("from,to\na,h\nh,h\nh,y\ny,a\n", "e.csv")
    sim = load_text(format_graph_scenario("file: e.csv", "inputs: [a], outputs: [y], unroll: 3"))
    assert set(sim.network["h@2"].weights) == {"a@1", "h@1"}
    assert sim.network.outputs == ["y@3"]
    assert "left out 1 link" in sim.origin.notes[-1]


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("e.csv", EDGES, "e.csv, lines 4 and 6: h -> y is listed twice"),
        ("e.csv", "from,to\na,y\nb,\n", "e.csv, line 3"),
        ("e.csv", "from,to\na,y\nbb,y\n", "'b' is not in the graph; did you mean 'bb'?"),
        ("e.csv", "from,to\na,h\nb,h\nh,y\ny,h\n", "loop, h -> y -> h"),
        ("e.dot", "digraph { a -> y; b -> y }", "is a Graphviz DOT graph"),
        ("e.net", "FANN_FLO_2.1\nnum_layers=3\n", "is a FANN network"),
        ("e.net", "SNNS network definition file V1.4-3D\n", "is an SNNS network"),
        ("e.sif", "a feeds y\nb y\n", "line 2 has 2 fields"),
        ("e.gml", "graph [ node [ id 1 ] ]", "`directed 1`"),
        ("e.graphml", "<graphml", "cannot be read as GraphML"),
        ("e.graphml", "\n".join(nx.generate_graphml(nx.path_graph(2))), "has no directions"),
    ],
)
def test_invalid_input_is_rejected(write_file, get_load_error, file, text, expected):
    assert expected in get_load_error(format_graph_scenario(f"file: {write_file(text, file)}"))


def test_the_wiring_of_c_elegans_unrolls_and_trains(load_text, shared):
    sim = load_text(f"""
        network:
          graph: {{file: {shared}/data/herm_full_edgelist.csv, repeats: sum}}
          inputs: [ASHL, PLML]
          outputs: [VA08, VB08]
          activation: tanh
          unroll: 5
        data:
          samples:
            - {{input: [[1, 0], [1, 0], [1, 0], [1, 0], [1, 0]], target: [0.5, -0.5]}}
            - {{input: [[0, 1], [0, 1], [0, 1], [0, 1], [0, 1]], target: [-0.5, 0.5]}}
        training: {{rate: 0.02}}
    """)
    assert len(sim.network) == 5 * 448
    errors = sim.train(150, "compiled").error
    assert errors[-1] < errors[0] / 10


@pytest.mark.parametrize("rows", ["c,d a,b b,c d,y a,y", "a,b b,c c,d d,sum sum,y"])
def test_no_link_is_parsed_as_a_header_or_a_totals_row(write_file, load_text, rows):
    write_file(rows.replace(" ", "\n"), "e.csv")
    net = load_text(format_graph_scenario("file: e.csv", "inputs: [a], outputs: [y]")).network
    assert set(map(",".join, net.graph.edges)) == set(rows.split())


XY = "inputs: [x], outputs: [y]"
WEIGHT_KEY = '<key id="w" for="edge" attr.name="weight" attr.type="double"/>'


def format_graphml(body, keys=WEIGHT_KEY):
    return (
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns" '
        f'xmlns:y="http://www.yworks.com/xml/graphml">{keys}'
        f'<graph edgedefault="directed">{body}</graph></graphml>'
    )


def format_data(**values):
    return "".join(f'<data key="{key}">{value}</data>' for key, value in values.items())


def format_edge(source, target, **values):
    return f'<edge source="{source}" target="{target}">{format_data(**values)}</edge>'


def format_key(name, scope, value_type, default=""):
    attributes = f'id="{name}" for="{scope}" attr.name="{name}" attr.type="{value_type}"'
    return f"<key {attributes}>{default}</key>"


def get_weights(network):
    return {(source, target): w for source, target, w in network.graph.edges(data="weight")}


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml"])
def test_files_written_by_networkx_give_the_same_predictions(load_text, suffix):
    original = neurosim.load("mazur")
    getattr(nx, f"write_{suffix}")(nx.DiGraph(original.network.graph), f"g.{suffix}")
    sim = load_text(f"network: {{graph: {{file: g.{suffix}}}}}")
    assert sim.network.outputs == original.network.outputs
    assert np.array_equal(sim.predict([[1, 2]]), original.predict([[1, 2]]))


def test_gml_without_labels_uses_ids_and_sums_parallel_edges(write_file, load_text):
    edges = "edge [ source 1 target 2 value 2 ] edge [ source 1 target 2 value 3 ]"
    write_file(f"graph [ directed 1 node [ id 1 ] node [ id 2 ] {edges} ]", "g.gml")
    sim = load_text(
        format_graph_scenario(
            "file: g.gml, weight: value, repeats: sum", "inputs: [1], outputs: [2]"
        )
    )
    assert get_weights(sim.network) == {("1", "2"): 5}


def test_gexf_weight_defaults_to_one(write_file, load_text):
    write_file(
        """
        <gexf xmlns="http://gexf.net/1.3" version="1.3"><graph defaultedgetype="directed">
        <nodes><node id="a"/><node id="b"/><node id="y"/></nodes>
        <edges><edge source="a" target="y" weight="0.5"/><edge source="b" target="y"/></edges>
        </graph></gexf>""",
        "g.gexf",
    )
    assert load_text(format_graph_scenario("file: g.gexf, weight: weight")).network[
        "y"
    ].weights == {"a": 0.5, "b": 1}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a feeds h y\r\nb damps h\r\n\r\nh feeds y\r\n", "a>h,a>y,b>h,h>y"),
        ("a\tfeeds\th 1\nb\tdamps\th 1\nh 1\tfeeds\ty\ny\tdamps\tz", "a>h 1,b>h 1,h 1>y,y>z"),
    ],
)
def test_sif_lines_hold_a_source_a_relation_and_targets(write_file, load_text, text, expected):
    network = load_text(format_graph_scenario(f"file: {write_file(text, 'g.sif')}")).network
    assert set(map(">".join, network.graph.edges)) == set(expected.split(","))


@pytest.mark.parametrize("middle", ["feeds", "0.5"])
def test_a_relation_column_is_not_used_as_the_target_column(
    write_file, load_text, get_load_error, middle
):
    write_file("".join(f"{a},{middle},{b}\n" for a, b in ["ah", "bh", "hy", "yz"]), "e.csv")
    assert "graph.target" in get_load_error(format_graph_scenario("file: e.csv"))
    assert load_text(format_graph_scenario("file: e.csv, target: 3")).network.link_count == 4


def test_edge_list_columns_disable_and_freeze_links(write_file, load_text):
    write_file("from,to,w,Enabled,frozen\na,y,1,TRUE,yes\nb,y,2,FALSE,no\n", "e.csv")
    network = load_text(format_graph_scenario("file: e.csv, weight: w")).network
    assert get_weights(network) == {("a", "y"): 1} and network.weight("a", "y").frozen


def test_igraph_names_output_numbers_and_false_biases(write_file, load_text):
    types = {"id": "string", "role": "string", "output": "double", "threshold": "double"}
    keys = "".join(format_key(k, "node", t) for k, t in (types | {"bias": "boolean"}).items())
    nodes = [
        format_data(id="x", role="input", bias="false", threshold="NaN"),
        format_data(id="p", role="output", bias="false", output=2, threshold=-1),
        format_data(id="q", role="output", bias="false", output=1),
    ]
    body = "".join(f'<node id="n{index}">{data}</node>' for index, data in enumerate(nodes))
    body += format_edge("n0", "n1") + format_edge("n0", "n2")
    write_file(format_graphml(body, keys), "g.graphml")
    network = load_text("network: {graph: {file: g.graphml}}").network
    assert (network.inputs, network.outputs) == (["x"], ["q", "p"])
    assert network["p"].threshold == -1 and network["q"].threshold_parameter is None


@pytest.mark.parametrize("names", [("a", "y"), ("n0", "n1")])
def test_yed_labels_name_the_neurons_unless_the_scenario_uses_ids(write_file, load_text, names):
    shape = "<y:ShapeNode><y:NodeLabel>{}</y:NodeLabel></y:ShapeNode>"
    body = "".join(
        f'<node id="n{index}">{format_data(g=shape.format(label))}</node>'
        for index, label in enumerate("ay")
    )
    key = '<key for="node" id="g" yfiles.type="nodegraphics"/>'
    write_file(format_graphml(body + format_edge("n0", "n1"), key), "g.graphml")
    sim = load_text(
        format_graph_scenario("file: g.graphml", "inputs: [{}], outputs: [{}]".format(*names))
    )
    assert list(sim.network.graph.edges) == [names]


def test_a_graphml_key_for_all_supplies_its_default(write_file, load_text):
    key = format_key("weight", "all", "double", "<default>1.0</default>")
    write_file(
        format_graphml(format_edge("a", "y") + format_edge("b", "y", weight=2), key), "g.xml"
    )
    assert load_text(format_graph_scenario("file: g.xml, weight: weight")).network["y"].weights == {
        "a": 1,
        "b": 2,
    }


def test_nested_graphml_graphs_are_flattened(write_file, load_text, get_load_error):
    members = '<node id="h1"/><node id="h2"/>' + format_edge("h1", "h2", w=5)
    body = f'<node id="g"><graph edgedefault="directed">{members}</graph></node>'
    body += format_edge("x", "h1", w=1) + format_edge("h2", "y", w=3)
    write_file(format_graphml(body), "g.graphml")
    network = load_text(format_graph_scenario("file: g.graphml, weight: weight", XY)).network
    assert get_weights(network) == {("x", "h1"): 1, ("h1", "h2"): 5, ("h2", "y"): 3}
    assert "g" not in network
    write_file(format_graphml(body + format_edge("x", "g")), "g.graphml")
    assert "ends at the group 'g'" in get_load_error(format_graph_scenario("file: g.graphml", XY))


def test_graphml_string_flags_empty_defaults_and_equal_edge_keys(write_file, load_text):
    keys = WEIGHT_KEY + format_key("frozen", "edge", "string") + format_key("key", "edge", "string")
    keys += format_key("enabled", "edge", "boolean", "<default/>")
    body = "".join(format_edge("x", "y", w=weight, frozen="false", key="a") for weight in (1, 2))
    write_file(format_graphml(body, keys), "g.graphml")
    weight = load_text(
        format_graph_scenario("file: g.graphml, weight: weight, repeats: sum", XY)
    ).network.weight(*"xy")
    assert (weight.value, weight.frozen) == (3, False)


@pytest.mark.parametrize(
    ("change", "expected"),
    [({"value": 0, "frozen": True}, (0, True)), ({"frozen": True}, (2, True)), (7, (7, False))],
)
def test_an_explicit_link_is_merged_with_the_link_of_the_file(
    write_file, load_text, change, expected
):
    write_file("from,to,w\nx,h,1\nh,y,2\nh,h,0.5\n", "e.csv")
    text = format_graph_scenario("file: e.csv, weight: w", f"{XY}, unroll: 3")
    network = load_text(text, {"network.links.h -> y": change}).network
    assert list(network["y@3"].weights) == ["h@2"]
    weight = network.weight("h@2", "y@3")
    assert (weight.value, weight.frozen) == expected


def test_an_explicit_neuron_is_merged_with_the_node_of_the_file(load_text):
    nx.write_graphml(nx.DiGraph(neurosim.load("mazur").network.graph), "g.graphml")
    text = "network: {graph: {file: g.graphml}}"
    neuron = load_text(text, {"network.neurons.h1.activation": "relu"}).network["h1"]
    assert (neuron.activation.name, neuron.bias) == ("relu", 0.35)
    neuron = load_text(text, {"network.neurons.h1.bias": 2}).network["h1"]
    assert neuron.bias == 2 and neuron.threshold_parameter.frozen


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_an_exported_table_model_predicts_in_the_units_of_the_table(load_text, task):
    original = (
        neurosim.load("iris")
        if task == "classification"
        else load_text("data: {file: 'example:iris.csv', target: 4, ignore: 5}")
    )
    original.train(1, "literal")
    write_export(original, "g.graphml")
    width = len(original.network.inputs)
    rows = np.array([[5.1, 3.5, 1.4, 0.2], [7.0, 3.2, 4.7, 1.4], [6.3, 3.3, 6.0, 2.5]])[:, :width]
    expected = original.predict(rows)
    network = "network: {graph: {file: g.graphml}}\n"
    samples = [{"input": x, "target": y} for x, y in zip(rows.tolist(), expected.tolist())]
    for data in "", "data: {file: 'example:iris.csv'}", f"data: {{samples: {samples}}}":
        sim = load_text(network + data)
        assert sim.predict(rows) == pytest.approx(expected, abs=1e-12)
        neurosim.save(sim, "model.yaml")
        assert neurosim.load("model.yaml").predict(rows) == pytest.approx(expected, abs=1e-12)
    assert sim.forward(sim.data.train.inputs) == pytest.approx(sim.data.train.targets, abs=1e-12)
    imported = neurosim.Network.from_networkx(nx.read_graphml("g.graphml"))
    predictions = neurosim.Simulation(imported, loss=original.loss.name).predict(rows)
    assert predictions == pytest.approx(expected, abs=1e-12)
    assert load_text(network, {"network.graph.encoding": False}).encoding is None


def test_a_constant_column_has_no_effect_after_export(write_file, load_text):
    write_file("a,b,y\n" + "".join(f"{k / 7},3,{k / 3}\n" for k in range(20)), "t.csv")
    original = load_text("network: {hidden: [2]}\ndata: {file: t.csv, inputs: [a, b]}")
    write_export(original, "g.graphml")
    expected = original.predict([[1, 3]])
    imported = neurosim.Network.from_networkx(nx.read_graphml("g.graphml"))
    for sim in neurosim.Simulation(imported), load_text("network: {graph: {file: g.graphml}}"):
        assert sim.predict([[1, 1000]]) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("file", "expected"),
    [("g.graphml", "GraphML"), ("g.gml", "GML"), ("g.gexf", "GEXF"), ("g.dot", "DOT")],
)
def test_a_graph_file_as_the_scenario_is_rejected_by_format_name(write_file, file, expected):
    with pytest.raises(neurosim.InputError, match=f"{expected} graph.*graph: {{file"):
        neurosim.load(write_file("graph [ directed 1 ]", file))


def test_a_model_saved_under_a_foreign_suffix_loads():
    neurosim.save(neurosim.load("mazur"), "model.net")
    assert neurosim.load("model.net").network.outputs == ["o1", "o2"]


def test_a_group_link_that_overlaps_a_delayed_link_needs_an_explicit_delay(
    write_file, load_text, get_load_error
):
    write_file("source,target\nx,y\n", "edges.csv")
    template = "network: {{graph: {{file: edges.csv}}, {}, unroll: 2, links: {{inputs -> y: {}}}}}"
    assert "already has x -> y, with a delay" in get_load_error(template.format(XY, 0.5))
    network = load_text(template.format(XY, "{delay: 0}")).network
    assert set(network.graph.edges) == {("x@1", "y@1"), ("x@2", "y@2"), ("x@1", "y@2")}


def test_an_invalid_weight_cell_is_reported_without_data_options(write_file, get_load_error):
    write_file("source,target,weight\nx,h,1\nh,y,strong\nx,y,2\n", "edges.csv")
    message = get_load_error(format_graph_scenario("file: edges.csv, weight: weight", XY))
    assert "line 3" in message and "strong" in message and "data." not in message
