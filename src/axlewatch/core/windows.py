"""Windows over rows, whole or as they stream in. Every network reads through these."""

from dataclasses import dataclass

import numpy as np

from axlewatch.core.compiled import Array


@dataclass(frozen=True)
class Windowing:
    width: int
    stride: int
    context: int = 1  # how many windows a verdict looks at; it is about the newest

    def count(self, rows: int) -> int:
        return max(0, (rows - self.width) // self.stride + 1)

    def cut(self, rows: Array, axis: int = 0) -> Array:
        """A view in which `axis` has become two: the window, and the place in it."""
        shape = (*rows.shape[:axis], self.count(rows.shape[axis]), self.width, *rows.shape[axis + 1 :])
        rows = np.ascontiguousarray(rows)
        strides = (*rows.strides[:axis], self.stride * rows.strides[axis], *rows.strides[axis:])
        return np.ndarray(shape, rows.dtype, rows.data.toreadonly(), 0, strides)


class WindowStream:
    """Gives the same windows however the rows are batched."""

    def __init__(self, windowing: Windowing) -> None:
        self._windowing = windowing
        self._held: Array | None = None

    def push(self, rows: Array) -> tuple[Array, Array]:
        """The windows that these rows complete, and the row of this batch with which each one ends."""
        before = 0 if self._held is None else len(self._held)
        rows = rows if self._held is None else np.concatenate([self._held, rows])
        windows, stride = self._windowing.cut(rows), self._windowing.stride
        self._held = rows[len(windows) * stride :].copy()
        last = self._windowing.width - 1 - before
        return windows, np.arange(last, last + len(windows) * stride, stride)
