"""ONNX Runtime, for graphs that come out of a user's file."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import onnx
import onnxruntime

from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError

# Plain arithmetic: nothing that holds another graph, loops, or loads anything.
_OPERATORS = frozenset(
    """Abs Add Cast Clip Concat Constant ConstantOfShape Conv CumSum Div Elu Equal Exp Expand Flatten Gather
    GatherElements Gemm Greater GRU Identity LeakyRelu Less Log LSTM MatMul Mul Neg Pad ReduceMax ReduceMean ReduceSum
    Relu Reshape Shape Sigmoid Slice Softmax Softplus Split Squeeze Sub Tanh Transpose Unsqueeze Where""".split()  # noqa: SIM905
)
_MOST_BYTES = 1 << 30  # for all networks of a process together


@cache
def _prepare_runtime() -> None:
    onnxruntime.disable_telemetry_events()
    cpu = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    onnxruntime.create_and_register_allocator(cpu, onnxruntime.OrtArenaCfg({"max_mem": _MOST_BYTES}))


class Graph:
    def __init__(self, data: bytes, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.inter_op_num_threads, options.log_severity_level = threads, 1, 4
        options.add_session_config_entry("session.load_model_format", "ONNX")
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.use_env_allocators", "1")
        _prepare_runtime()
        try:
            self._session = onnxruntime.InferenceSession(_vetted(data), options, ["CPUExecutionProvider"])
        except Exception as error:  # neither library has a base class for its errors
            raise _damaged(error) from error
        self._names = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        try:
            outputs: list[Array] = self._session.run(self._outputs, dict(zip(self._names, inputs, strict=True)))
        except Exception as error:
            raise _damaged(error) from error
        return outputs


def _vetted(data: bytes) -> bytes:
    """ONNX lets a tensor name a file to be read, so the runtime only gets what was looked at here."""
    model = onnx.ModelProto.FromString(data)
    model.DiscardUnknownFields()
    if model.functions or model.training_info or model.graph.sparse_initializer:
        raise ValueError("it has parts that Axlewatch never writes")
    tensors: list[Any] = list(model.graph.initializer)
    for node in model.graph.node:
        if node.domain or node.op_type not in _OPERATORS:
            raise ValueError(f"it uses the operator {node.op_type[:40]!r}")
        for attribute in node.attribute:
            held = {field.name for field, _ in attribute.ListFields()}
            if not held <= {"name", "type", "f", "i", "s", "t", "floats", "ints", "strings"}:
                raise ValueError("it nests graphs or tensors")
            tensors.append(attribute.t)
    if any(tensor.external_data or tensor.data_location != onnx.TensorProto.DEFAULT for tensor in tensors):
        raise ValueError("it refers to data outside the model")
    del model.metadata_props[:]  # these can carry settings for the runtime
    return bytes(model.SerializeToString())


def _damaged(cause: Exception) -> InputError:
    return InputError(f"the model's network cannot be run: {' '.join(str(cause).split())[:160]}")
