import numpy as np
import pytest
import torch
from torch.nn import functional

from axlewatch.core.calibration import Calibration
from axlewatch.nets.architectures import ARCHITECTURES, gtt_rgf
from axlewatch.nets.architectures.base import Shape
from axlewatch.nets.architectures.grama import ABLATIONS, Mamba
from axlewatch.nets.examples import Runs
from axlewatch.nets.features import BURST, FIRST_BYTE, NODE, SHARE, WIDTH, graphs
from axlewatch.nets.fitting import Material, Recipe, logits_of, stored
from axlewatch.nets.inference import Reader


@pytest.mark.parametrize(
    ("name", "classes", "without", "count"),
    [
        ("grama", 6, "", 78_587),
        ("grama", 6, "embedding", 73_867),
        ("grama", 6, "residual", 57_595),
        ("cnn-bigru", 6, "", 39_431),
        ("cnn", 1, "", 26_817),
        ("lstm", 1, "", 71_809),
        ("cnn-bilstm", 1, "", 200_897),
    ],
)
def test_the_published_sizes(name, classes, without, count):
    assert ARCHITECTURES[name](Shape("published", 78, classes, without)).published_parameters() == count


def test_mamba_is_the_published_recurrence():
    block, tokens = Mamba(), torch.randn(3, 8, 64)
    x, gate = block.widen(tokens).split(128, 2)
    x = functional.silu(block.convolve(x.transpose(1, 2))[..., :8].transpose(1, 2))
    state = torch.zeros(3, 128, 16)
    for step in x.unbind(1):
        pace, write, read = block.select(step).split([4, 16, 16], 1)
        delta = functional.softplus(block.pace(pace))[..., None]
        state = torch.exp(-delta * block.log_decay.exp()) * state + delta * write[:, None] * step[..., None]
    wanted = block.narrow(((state * read[:, None]).sum(2) + block.skip * step) * functional.silu(gate[:, -1]))
    torch.testing.assert_close(block(tokens), wanted)


def test_a_windows_graph():
    window = np.zeros((1, 6, WIDTH), np.float32)
    window[0, :, NODE], window[0, :, FIRST_BYTE] = [5, 7, 5, 5, 9, 5], [0, 1, 0.5, 0.5, 1, 1]
    nodes, edges, places = graphs(window)
    np.testing.assert_allclose(
        nodes[0, :, [NODE, SHARE, BURST, FIRST_BYTE]].T[:2], [[5, 4 / 6, 1, 0.5], [7, 1 / 6, 0, 1]]
    )
    assert (edges[0].tolist(), places[0].tolist()) == ([[1, 1, 1], [1, 1, 0], [1, 0, 1]], [0, 1, 0, 0, 2, 0])


RECIPES = [*map(Recipe, ARCHITECTURES), Recipe("grama", "evidence"), Recipe("cnn-bilstm", "published")]
RECIPES += [Recipe("gtt-rgf", "evidence", part) for part in gtt_rgf.ABLATIONS]


@pytest.mark.parametrize("recipe", RECIPES + [Recipe("grama", without=part) for part in ABLATIONS], ids=str)
def test_onnx_window_by_window_matches_pytorch_on_the_whole(recipe):
    random = np.random.default_rng(0)
    rows = random.random((2, 800, WIDTH), np.float32)
    rows[..., NODE] = random.integers(np.linspace(3, 40, 800), size=(2, 800))
    rows[..., BURST] = random.integers(4, size=(2, 800))
    runs = Runs(rows, (random.random((2, 800)) < 0.01).astype(np.int8))
    material = Material(runs, runs, runs, ("benign", "flood", "replay"), np.arange(40))
    network = recipe.network(material, 0).eval()
    reader = Reader(stored(network, recipe, material, Calibration()))
    streamed = [each.logits for part in np.array_split(rows[1], 37) for each in reader.read(part)]
    np.testing.assert_allclose(np.concatenate(streamed), logits_of(network, recipe.examples(runs[1:])), atol=1e-5)
