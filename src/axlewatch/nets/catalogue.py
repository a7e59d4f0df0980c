"""The networks that can be trained, and how each reads the bus."""

from dataclasses import dataclass

from axlewatch.core.errors import InputError
from axlewatch.core.units import MILLISECOND
from axlewatch.core.windows import Windowing

INPUTS = ("both", "published", "evidence")
GTT_RGF, NODES, STRIDE = "gtt-rgf", 10, 100 * MILLISECOND


@dataclass(frozen=True)
class Design:
    windowing: Windowing
    epochs: int = 6
    reads_graphs: bool = False
    timed: bool = False  # its rows are those of a `Digest`, not of frames
    history: int = 0  # earlier tokens that its head reads beyond the context; blank when a capture starts


_SEQUENCES, _BLOCKS = Windowing(64, 32, context=8), Windowing(50, 50)
DESIGNS = {
    "grama": Design(_SEQUENCES, epochs=4, reads_graphs=True),
    "cnn-bigru": Design(_SEQUENCES, epochs=4),
    "cnn": Design(_BLOCKS),
    "lstm": Design(_BLOCKS),
    "cnn-bilstm": Design(_BLOCKS),
    GTT_RGF: Design(Windowing(NODES, NODES), timed=True, history=30),
}


def design_of(name: str, inputs: str) -> Design:
    if name not in DESIGNS:
        raise InputError(f"no network is called {name!r}; choose from {', '.join(DESIGNS)}")
    if inputs not in INPUTS:
        raise InputError(f"a network's inputs are {', '.join(INPUTS)}; not {inputs!r}")
    if DESIGNS[name].timed and inputs == "published":
        raise InputError(f"{name} chooses its IDs by their evidence, so its inputs are both or evidence")
    return DESIGNS[name]
