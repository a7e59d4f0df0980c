"""One network a file."""

from collections.abc import Callable

from axlewatch.nets.architectures.base import Shape, WindowNetwork
from axlewatch.nets.architectures.cnn import Cnn
from axlewatch.nets.architectures.cnn_bigru import CnnBiGru
from axlewatch.nets.architectures.cnn_bilstm import CnnBiLstm
from axlewatch.nets.architectures.grama import GraMa
from axlewatch.nets.architectures.gtt_rgf import GttRgf
from axlewatch.nets.architectures.lstm import Lstm

ARCHITECTURES: dict[str, Callable[[Shape], WindowNetwork]] = {
    "grama": GraMa,
    "cnn-bigru": CnnBiGru,
    "cnn": Cnn,
    "lstm": Lstm,
    "cnn-bilstm": CnnBiLstm,
    "gtt-rgf": GttRgf,
}
