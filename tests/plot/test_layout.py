import random
import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest

import neurosim
from neurosim import InputError, Network
from neurosim.plot import lay_out
from tests.networks import make_random_network
from tests.plot.graphs import load_recurrent, make_chain, make_random_dag, make_skip_network


def sample_route(route):
    points, t = np.array(route.points), np.linspace(0, 1, 40)[:, None, None]
    a, b, c, d = points[:-1:3], points[1::3], points[2::3], points[3::3]
    curve = (1 - t) ** 3 * a + 3 * (1 - t) ** 2 * t * b + 3 * (1 - t) * t**2 * c + t**3 * d
    return curve.reshape(-1, 2)


def assert_no_collisions(layout):
    """Assert that no two nodes touch, and that a route touches only its end nodes."""
    centers = np.array([(n.x, n.y) for n in layout.nodes])
    halves = np.array([(n.width, n.height) for n in layout.nodes]) / 2
    is_box = np.array([n.is_box for n in layout.nodes])
    assert (centers - halves > 0).all() and (centers + halves < (layout.width, layout.height)).all()
    for a, b in combinations(range(len(centers)), 2):
        assert (abs(centers[a] - centers[b]) > halves[a] + halves[b]).any()
    for route in layout.routes:
        offsets = abs(sample_route(route)[:, None] - centers)
        inside = np.where(is_box, (offsets < halves).all(axis=2), np.hypot(*offsets.T).T < 0.52)
        assert set(np.flatnonzero(inside.any(axis=0))) <= {route.source, route.target}


@pytest.mark.parametrize("seed", range(25))
def test_routes_avoid_other_neurons(seed):
    rng = random.Random(seed)
    neurons = rng.randint(8, 30)
    assert_no_collisions(
        lay_out(make_random_dag(neurons, int(neurons * rng.choice([1.5, 2.5, 3])), seed))
    )
    net = make_random_network(rng, max_width=rng.choice([4, 8]))
    layout = lay_out(net)
    assert_no_collisions(layout)
    assert {route.link for route in layout.routes} == set(net.graph.edges)
    assert all(layout.nodes[r.source].x < layout.nodes[r.target].x for r in layout.routes)


@pytest.mark.parametrize("name", ["xor-shortcut", "spirals", "digits-conv", "binary-addition"])
def test_bundled_network_layouts_have_no_collisions(name):
    net = neurosim.load(name).network
    layout = lay_out(net)
    assert_no_collisions(layout)
    assert set(layout.node_of) == set(net.graph)
    assert sum(len(route.uses) for route in layout.routes) == net.link_count


def test_dense_graph_layout_has_no_collisions():
    assert_no_collisions(lay_out(make_random_dag(60, 300)))


def test_skip_link_avoids_intermediate_neurons():
    assert_no_collisions(lay_out(make_skip_network("xabcy")))


def test_layers_keep_their_order():
    layout = lay_out(Network.layered([3, 5, 2]))
    for column in range(3):
        heights = [node.y for node in layout.nodes if node.column == column]
        assert heights == sorted(heights)


def test_large_groups_collapse_unless_expanded():
    net = Network.layered([64, 32, 10])
    assert [(n.title, n.count) for n in lay_out(net).nodes if n.is_box] == [("x", 64), ("h", 32)]
    assert [n.title for n in lay_out(net, expand=["h7"]).nodes if n.is_box] == ["x"]
    assert len(lay_out(net, collapse=False).nodes) == 106


def test_every_neuron_of_a_box_has_its_own_cell_inside():
    for box in lay_out(neurosim.load("digits-conv").network).nodes:
        if box.is_box:
            centers, side = box.compute_cells()
            assert len(set(centers)) == len(box.names)
            extents = abs(np.array(centers) - (box.x, box.y)) + side / 2
            assert (extents < (box.width / 2, box.height / 2)).all()


def test_long_chain_collapses_middle_columns():
    titles = [node.title for node in lay_out(make_chain(5000)).nodes]
    assert titles == ["n0", "n1", "n2", "in between", "n4997", "n4998", "n4999"]


def test_around_keeps_neighbors_with_largest_weights():
    net = Network.layered([40, 2, 3])
    for k in range(1, 41):
        net["h1"].weights[f"x{k}"] = (-1) ** k * k
    layout = lay_out(net, around="h1")
    titles = [node.title for node in layout.nodes]
    assert titles == [*(f"x{k}" for k in range(29, 41)), "h1", "y1", "y2", "y3", "others"]
    assert_no_collisions(layout)
    assert len(lay_out(net, around="h1", collapse=False).routes) == 43
    with pytest.raises(InputError, match="did you mean 'h1'"):
        lay_out(net, around="H1")


def test_time_steps_are_columns_and_each_neuron_keeps_its_row(tmp_path):
    layout = lay_out(load_recurrent(tmp_path).network)
    assert [step.time for step in layout.steps] == [1, 2, 3, 4]
    assert len({(node.title, node.y) for node in layout.nodes}) == 4
    for node in layout.nodes:
        step = layout.steps[node.time - 1]
        assert step.left < node.x < step.right
    assert_no_collisions(layout)


def test_folding_restores_recurrent_links(tmp_path):
    layout = lay_out(load_recurrent(tmp_path).network, folded=True)
    titles = [node.title for node in layout.nodes]
    delayed = {(titles[r.source], titles[r.target], r.delay) for r in layout.routes if r.delay}
    assert titles == ["x", "a", "b", "y"] and all(len(r.uses) == 1 for r in layout.routes)
    assert delayed == {("a", "a", 1), ("a", "b", 1), ("b", "a", 2), ("y", "b", 1)}
    assert_no_collisions(layout)
    with pytest.raises(InputError, match="no time steps"):
        lay_out(make_skip_network("xabcy"), folded=True)


def test_around_name_without_time_step_selects_middle_step(tmp_path):
    layout = lay_out(load_recurrent(tmp_path, 5).network, around="a")
    assert [node.title for node in layout.nodes if node.column == 1] == ["a@3"]


def test_importing_plot_does_not_import_matplotlib():
    code = "import sys, neurosim.plot; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_long_sequence_keeps_its_first_and_last_steps(tmp_path):
    layout = lay_out(load_recurrent(tmp_path, 40).network)
    assert [step.time for step in layout.steps] == [1, 2, 3, 38, 39, 40]
    assert_no_collisions(layout)


def test_segment_count_over_limit_is_rejected():
    net = make_chain(1500)
    net.add_links(("n0", f"n{k}") for k in range(2, 1500))
    assert len(lay_out(net).nodes) == 7
    with pytest.raises(InputError, match="limit of 500,000"):
        lay_out(net, collapse=False)


def load_gated(tmp_path, cell_type, size, step_count):
    (tmp_path / "gated.yaml").write_text(
        f"network: {{inputs: 1, unroll: {step_count}, outputs: y, links: {{m -> y: }},"
        f" neurons: {{m: {{{cell_type}: {{from: inputs, size: {size}}}}}, y: }}}}"
    )
    return neurosim.load(tmp_path / "gated.yaml").network


@pytest.mark.parametrize("cell_type", ["lstm", "gru"])
@pytest.mark.parametrize("folded", [False, True])
def test_single_cell_has_frame_in_each_time_step(cell_type, folded, tmp_path):
    layout = lay_out(load_gated(tmp_path, cell_type, 1, 3), folded=folded)
    titles = [frame.title for frame in layout.cell_frames]
    assert titles == [f"{cell_type.upper()} m1"] * (1 if folded else 3)
    for node in layout.nodes:
        is_framed = any(
            0 < node.x - f.left < f.width and 0 < node.y - f.top < f.height
            for f in layout.cell_frames
        )
        assert is_framed == (node.role == "hidden")


@pytest.mark.parametrize("cell_type", ["lstm", "gru"])
def test_large_cell_layer_is_box_with_column_for_each_cell(cell_type, tmp_path):
    layout = lay_out(load_gated(tmp_path, cell_type, 4, 20))
    boxes = [node for node in layout.nodes if node.title == f"{cell_type.upper()} m"]
    assert [(box.time, box.shape) for box in boxes] == [(t, (9, 4)) for t in (1, 2, 3, 18, 19, 20)]
    assert [name[:2] for name in boxes[0].names] == ["m1", "m2", "m3", "m4"] * 9
