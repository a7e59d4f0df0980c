import numpy as np
import pytest

import axlewatch
from axlewatch import InputError
from axlewatch.core.network import Edge, Node
from axlewatch.evaluation.convoy import convoy
from axlewatch.pipeline.training.survey import scene_of
from axlewatch.pipeline.v2x.scenes import v2x_scenes
from axlewatch.threats.dependence import DEVIANT, NORMAL, Dependence, discoveries, significant_pairs
from axlewatch.threats.graph import ThreatGraph, mine
from axlewatch.threats.intervals import Interval, intervals_in
from axlewatch.threats.ranking import dominance, entropy_of, rank
from axlewatch.threats.scene import EVENT

RANDOM = np.random.default_rng(0)
FORWARD = np.array([[0, 1]])


def test_a_lagged_copy_of_a_fair_bit_is_one_bit():
    bits = RANDOM.permutation(np.repeat([NORMAL, DEVIANT], 2000)).astype(np.uint8)
    dependence = Dependence(np.stack([bits, np.roll(bits, 2)]), np.zeros(4000, int))
    assert dependence.information(FORWARD, 2) == pytest.approx(1)
    assert dependence.information(FORWARD, 1) < 0.002


def test_what_the_context_explains_is_no_information():
    contexts = np.repeat([0, 1, 0, 1], 999)
    states = np.where(RANDOM.random((2, len(contexts))) < 0.1 + 0.8 * contexts, DEVIANT, 0).astype(np.uint8)
    assert Dependence(states, 0 * contexts).information(FORWARD, 1) > 0.2
    assert Dependence(states, contexts).information(FORWARD, 1) < 0.002


def test_only_a_true_dependence_becomes_an_edge():
    states = RANDOM.integers(3, size=(20, 3000), dtype=np.uint8)
    states[7] = np.where(RANDOM.random(3000) < 0.3, np.roll(states[3], 3), states[7])
    states[10], states[11] = np.arange(3000) % 2, np.arange(3000) % 2  # two cycles, which any shift keeps in step
    pairs, _, lags = significant_pairs(states, np.zeros(3000, int), RANDOM)
    assert (pairs.tolist(), lags.tolist()) == ([[3, 7]], [3])


def test_the_methods_figures():
    assert dominance(0.5, 1) == pytest.approx(0.7)
    assert discoveries(np.array([0.04, 0.001, 0.019, 0.5]), 5).tolist() == [1, 2]
    events = np.zeros(256, EVENT)
    assert entropy_of(events) == 0
    events["gap"], events["change"] = (
        10 ** (-4 + 5 * (np.arange(256) // 16 + 0.5) / 16),
        (np.arange(256) % 16 + 0.5) / 16,
    )
    assert entropy_of(events) == pytest.approx(1)
    nodes = tuple(Node("ID", name) for name in "abc")
    ranks = ThreatGraph(nodes, (Edge(nodes[0], nodes[2], 1, 50), Edge(nodes[1], nodes[2], 1, 50))).centrality()
    assert list(ranks.values()) == pytest.approx([1 / 4.7, 1 / 4.7, 2.7 / 4.7])


def test_one_graph_spans_the_radio_and_the_bus_from_intervals_alone(model):
    frames, log, intervals = convoy(120, seed=4)
    [beacons] = v2x_scenes([(log, np.zeros(len(log.messages), int))])
    scene = scene_of(frames, model).beside(beacons).within(intervals)
    graph = mine([scene])
    links = {(edge.source.name, edge.target.name) for edge in graph.edges}
    assert (("V2X 1", "0x1B0") in links, ("V2X 2", "0x1B0") in links, graph.density < 0.062) == (True, False, True)
    blamed = {scene.streams[stream].name for stream in scene.events["stream"][scene.events["family"] > 0]}
    [threat] = rank(graph, [scene])["all"]
    assert ("0x1B0" in blamed, "0x0C4" in blamed, threat.family, threat.priority) == (True, False, "staged braking", 1)


def test_a_short_capture_has_no_graph(drive, model):
    assert mine([scene_of(drive[:5000], model)]) is None


@pytest.mark.parametrize(
    "text",
    [
        "start,end,family,ids\n10.5,12,flood,1A0 0x2b0",
        "\ufeffAttacks of May\n\nIDs;END;Start;Attack\n1a0,2B0;12;10,5;Flood\n;;;\n",
        'start\tend\tkind\tid\n1970-01-01 00:00:10.5\t1970-01-01T01:00:12+01:00\tFLOOD\t"1A0 2B0"\r\n',
    ],
)
def test_intervals_as_users_save_them(text, tmp_path):
    (path := tmp_path / "attacks.csv").write_text(text)
    [interval] = intervals_in(path)
    assert interval == Interval(10.5, 12, "flood", ("0x1A0", "0x2B0"), interval.origin)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("5;2", "line 2: this interval ends before"),
        ("04/05/2026;9", "neither seconds nor a time"),
        ("1,500;1,600", "decimal comma or a thousands"),
        ("1;2;zz", "IDs in hex"),
        ("", "holds no interval"),
        ("900;901", "line 2: no frame lies in this interval"),
    ],
)
def test_bad_intervals(rows, cause, drive, model, tmp_path):
    (path := tmp_path / "attacks.csv").write_text(f"start;end;ids\n{rows}")
    with pytest.raises(InputError, match=cause):
        axlewatch.audit(drive, model, intervals=path)
