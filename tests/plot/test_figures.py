from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import rcParams
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.text import Text

import neurosim
from neurosim import DivergenceError, InputError, Network, Simulation, plot
from neurosim.plot import KINDS
from neurosim.plot.figures import style
from tests.networks import get_state_bytes, make_mixed_simulation, make_random_simulation
from tests.plot.graphs import load_recurrent, make_random_dag, make_skip_network

CHINESE_NAMES = ["输入信号", "隐藏神经元甲", "隐藏神经元乙", "隐藏神经元丙", "输出结果"]


def collect_drawn_texts(ax):
    """Render the figure, and return each visible text with its bounding box."""
    texts, draw_text = [], Text.draw

    def spy(text, renderer):
        if text.get_visible() and text.get_text():
            texts.append((text.get_text(), Text.get_window_extent(text, renderer)))
        draw_text(text, renderer)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", spy)
        ax.figure.draw(RendererAgg(10, 10, ax.figure.dpi))
    return texts


def get_non_overlapping_texts(ax):
    texts = collect_drawn_texts(ax)
    for (a, box), (b, other) in combinations(texts, 2):
        assert not box.padded(-1).overlaps(other.padded(-1)), (a, b)
    return [text for text, _ in texts]


def draw_figure(kind, course, ax):
    subject = course if kind in ("gradients", "weights") else course.sim
    if kind in ("history", "surface"):
        expressions = plot.resolve_expressions(kind, subject.network, ())
        subject = plot.Trajectory.start(subject.copy(), expressions).train(4)
    return getattr(plot, kind)(subject, ax)


@pytest.fixture(scope="module", params=["xor-shortcut", "iris", "binary-addition", "gates"])
def course(request):
    return plot.Course(neurosim.load(request.param)).train(3)


@pytest.mark.parametrize("kind", KINDS)
def test_no_labels_overlap(course, kind, ax):
    assert draw_figure(kind, course, ax) is ax
    assert get_non_overlapping_texts(ax)


@pytest.mark.parametrize("seed", range(4))
def test_no_labels_overlap_on_a_random_graph(seed, ax):
    sim = Simulation(make_random_dag(10 + 2 * seed, 18 + 4 * seed, seed), [[1, 2, 3]], [[0, 1]])
    assert set(sim.network.graph) <= set(
        get_non_overlapping_texts(plot.network(sim, ax, colour="o"))
    )


@pytest.mark.parametrize("seed", [0, 4, 7, 11])
def test_each_kind_draws_mixed_network_with_masked_targets(seed, ax):
    course = plot.Course(make_mixed_simulation(seed)).train(2)
    for kind in KINDS:
        assert draw_figure(kind, course, ax.figure.add_subplot()).has_data()


def test_boundary_omits_samples_with_masked_targets():
    targets = np.ma.masked_array([[0.0], [9.0], [1.0]], [[False], [True], [False]])
    result = plot.regions(Simulation(Network.layered([1, 1]), [[0], [1], [2]], targets))
    assert result.classes == ["y1 = 0", "y1 = 1"]
    assert (result.train.rows.tolist(), result.train.target.tolist()) == ([0, 2], [0, 1])


def test_functions_are_labeled_only_if_they_differ(ax):
    assert {"linear", "product"} <= {
        t.get_text() for t in plot.network(neurosim.load("gates"), ax).texts
    }
    uniform_ax = plot.network(neurosim.load("xor"), ax.figure.add_subplot())
    assert "sigmoid" not in {text.get_text() for text in uniform_ax.texts}


def test_chinese_names_are_readable(ax, tmp_path):
    if not style._find_cjk_font():
        pytest.skip("needs a CJK font")
    texts = get_non_overlapping_texts(plot.network(make_skip_network(CHINESE_NAMES), ax))
    assert {*CHINESE_NAMES, "0.5", "2", "3"} <= set(texts)
    assert plot.save(tmp_path / "a.pdf", plot.network, make_skip_network(CHINESE_NAMES)) == []


def test_missing_cjk_font_produces_one_note(tmp_path, monkeypatch, recwarn):
    monkeypatch.setattr(style, "_find_cjk_font", list)
    (note,) = plot.save(tmp_path / "a.png", plot.network, make_skip_network(CHINESE_NAMES))
    assert "Noto Sans CJK" in note and not recwarn


@pytest.mark.parametrize("kind", KINDS)
def test_markup_in_names_is_not_interpreted(kind, tmp_path):
    names = ["$\\x{$", "_a", "$\\frac$", "<b>&--\x01", "$y^$"]
    course = plot.Course(
        Simulation(make_skip_network(names), [[1], [2]], [[0], [3]], rate=0.001)
    ).train(2)
    plot.save(tmp_path / "a.svg", lambda ax: draw_figure(kind, course, ax))
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")


def test_legend_distinguishes_frozen_and_shared_links(ax):
    net = Network()
    net.add_input("x"), net.add_neuron("h", threshold=0.25), net.add_output("y", bias=2)
    net.link("x", "h", -1.5, share="k"), net.link("h", "y", share="k")
    net.link("x", "y", 4, frozen=True)
    texts = get_non_overlapping_texts(plot.network(net, ax, notation="bias"))
    assert {"frozen", "shared", "k = −1.5", "4", "ω₀ = −0.25", "ω₀ = 2"} <= set(texts)


def test_events_show_only_computed_deltas(ax):
    sim = neurosim.load("mazur")
    events = [sim.step() for _ in range(8)]
    texts = get_non_overlapping_texts(plot.network(sim, ax, events=events))
    assert {"epoch 1, sample 1: backward o1", "δ = −0.138", "δ = 0.0381", "δ on its way"} <= {
        *texts
    }
    assert "δ = −0.00877" not in texts


def test_plotting_during_sample_does_not_modify_simulation():
    plotted, reference = make_random_simulation(3), make_random_simulation(3)
    for sim in (plotted, reference):
        sim.train(2)
        for _ in range(sim.events_per_sample // 2):
            sim.step()
    for kind in set(KINDS) - {"history", "surface"}:
        plot.validate_figure(getattr(plot, kind), plotted)
    expressions = plot.resolve_expressions("surface", plotted.network, ())
    plot.validate_figure(plot.surface, plot.Trajectory.start(plotted, expressions))
    plot.validate_figure(plot.network, plotted, paths=2)
    plot.validate_figure(plot.network, plotted, events=plotted.events)
    plot.validate_figure(plot.network, plotted, colour="delta")
    assert get_state_bytes(plotted) == get_state_bytes(reference)
    plotted.train(1), reference.train(1)
    assert get_state_bytes(plotted) == get_state_bytes(reference)


def test_figures_stay_within_the_axes_they_are_given():
    course, before = plot.Course(neurosim.load("iris")).train(2), dict(rcParams)
    figure = Figure((16, 6))
    FigureCanvasAgg(figure)
    for kind, ax in zip(["boundary", "weights"], figure.subplots(1, 2)):
        bounds = ax.bbox.frozen().padded(1)
        draw_figure(kind, course, ax)
        figure.draw_without_rendering()
        assert all(bounds.count_contains(a.bbox.corners()) == 4 for a in [ax, *ax.child_axes])
    assert figure.get_size_inches().tolist() == [16, 6] and dict(rcParams) == before


def test_error_curve_keeps_a_single_spike(ax):
    sim = neurosim.load("xor")
    errors = np.ones(100_001)
    errors[54_321] = 80.0
    sim.history = sim.history.concatenate(errors)
    x, y = plot.error(sim, ax).lines[0].get_data()
    assert len(x) < 5000 and (x[y.argmax()], y.max()) == (54_322, 20.0)


def test_weights_without_course_shows_kernels_and_current_values(ax):
    texts = get_non_overlapping_texts(plot.weights(neurosim.load("digits-conv"), ax))
    assert {"kernels of c", "into y"} <= set(texts)
    bars = plot.weights(make_skip_network("xabcy"), style.ManagedFigure().add_subplot()).patches
    assert [bar.get_width() for bar in bars] == [0.5, 2, 3, 1, 1, 1]


def test_folded_graph_labels_delays_above_one(ax, tmp_path):
    texts = get_non_overlapping_texts(plot.network(load_recurrent(tmp_path), ax, folded=True))
    assert any(text.endswith("delay 2") for text in texts) and "to a later step" in texts


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")]
)
def test_saved_file_is_reproducible(suffix, start, tmp_path):
    paths = [tmp_path / f"{name}.{suffix}" for name in "ab"]
    for path in paths:
        plot.save(path, plot.network, make_skip_network("xabcy"))
    assert paths[0].read_bytes().startswith(start)
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_failed_save_preserves_existing_file(tmp_path):
    path = tmp_path / "a.png"
    path.write_text("old")
    with pytest.raises(InputError, match="train first"):
        plot.save(path, plot.error, neurosim.load("xor"))
    assert path.read_text() == "old" and len(list(tmp_path.iterdir())) == 1


def test_repr_png_renders_uninitialized_network():
    assert Network.layered([2, 2, 1])._repr_png_().startswith(b"\x89PNG")
    assert Network()._repr_png_() is None


@pytest.mark.parametrize("values", [(0.012, 0.6), (0.2, 0.3), (0.1, 0.1), (1e-9, 5)])
def test_log_axis_has_at_least_two_ticks(values):
    ax = Figure().add_subplot()
    ax.plot(values)
    style.set_log_scale(ax)
    low, high = ax.get_ylim()
    assert low <= min(values) and max(values) <= high
    assert sum(low <= tick <= high for tick in ax.get_yticks()) >= 2


def test_many_misclassifications_are_reported_as_rates_per_split():
    inputs = np.random.default_rng(0).random((210, 2))
    targets = np.arange(210)[:, None] % 2
    test = inputs[200:], targets[200:]
    sim = Simulation(Network.layered([2, 1]), inputs[:200], targets[:200], test=test)
    legend = plot.boundary(sim, Figure().add_subplot()).get_legend()
    texts = " ".join(text.get_text() for text in legend.get_texts())
    assert "of train wrong" in texts and "of test wrong" in texts and "misclassified" not in texts


def test_trajectories_end_at_last_finite_snapshot():
    course = plot.Course(Simulation(Network.layered([1, 1], "linear"), [[10]], [[0]], rate=1.0))
    with pytest.raises(neurosim.DivergenceError):
        course.train()
    ax = plot.weights(course, Figure().add_subplot())
    for path in ax.collections[0].get_paths():
        assert np.isfinite(path.vertices).all() and path.vertices[-1, 0] == ax.get_xlim()[1] > 40


def test_narrow_matrices_show_column_labels_without_overlap(ax):
    plot.weights(neurosim.load("iris", {"network.hidden": [3]}), ax)
    assert {"petal_width", "h3", "setosa"} <= set(get_non_overlapping_texts(ax))


def test_overflow_is_drawn_neither_as_a_class_nor_as_a_small_delta():
    course = plot.Course(neurosim.load("exploding"))
    with pytest.raises(DivergenceError):
        course.train()
    boundary = plot.boundary(course.sim, style.ManagedFigure().add_subplot(), hidden=[])
    assert {"blank: overflow", "100% of train wrong"} <= set(get_non_overlapping_texts(boundary))
    assert not any(isinstance(collection, ContourSet) for collection in boundary.collections)
    (line,) = plot.gradients(course, style.ManagedFigure().add_subplot()).lines
    assert line.get_label() == "at the start"


def test_zero_delta_is_labeled(ax):
    plot.gradients(plot.Course(neurosim.load("and")).train(), ax)
    assert "depth 1: 0" in get_non_overlapping_texts(ax)


def test_flat_error_curve_has_top_margin(ax):
    sim = neurosim.load("xor", {"training.rate": 1e-6})
    sim.train(3)
    assert plot.error(sim, ax).get_ylim()[1] > 1.04 * sim.history.error.max() / 4


def test_collinear_samples_get_nonzero_y_range():
    sim = Simulation(Network.layered([3, 1]), [[0.1, 0.7, 0.3], [0.9, 0.2, 0.4]], [[0], [1]])
    assert np.ptp(plot.regions(sim, 5).y.values) > 0.1


def test_title_set_after_drawing_uses_cjk_font(monkeypatch):
    monkeypatch.setattr(style, "_find_cjk_font", lambda: ["DejaVu Serif"])
    ax = plot.weights(Network.layered([1, 1]), Figure().subplots())
    assert "DejaVu Serif" in ax.set_title("标准").get_fontfamily()


def test_threshold_labels_avoid_outer_name_labels(ax):
    network = Network()
    names = [network.add_neuron(f"a long name {k}", threshold=k).name for k in range(1, 8)]
    network.link_all([network.add_input("x").name], names, 1)
    network.link_all(names, [network.add_output("y").name], 1)
    assert {f"γ = {k}" for k in range(1, 8)} <= set(
        get_non_overlapping_texts(plot.network(network, ax, notation="threshold"))
    )
