"""A coverage-guided fuzz run over the log readers and the V2X scan. It needs the extra `dev`, and Linux.

    python tests/fuzz.py text|blf|pcap|mf4|parquet|packing|v2x [libFuzzer options, such as -max_total_time=600]

The fuzzer cannot see into compiled code, so each kernel first runs as plain Python on copies, to guide it. The
compiled kernel then runs with its array bounds checked, and only that run can fail.
"""

import contextlib
import gzip
import inspect
import os
import shutil
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

SCRATCH = tempfile.TemporaryDirectory()
if "NUMBA_BOUNDSCHECK" not in os.environ:  # else the cache is one that checks bounds already
    os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": SCRATCH.name}

import atheris  # noqa: E402
import numpy as np  # noqa: E402

from axlewatch import Frames, InputError, LogReader, v2x_scan  # noqa: E402
from axlewatch.can.frames import FD  # noqa: E402
from beacons import samples  # noqa: E402
from log_formats import BINARY, FORMATS, written  # noqa: E402
from support import merged, sent  # noqa: E402

LOG, READERS = Path(SCRATCH.name, "log"), ("axlewatch.can.formats.", "axlewatch.v2x.formats.")


class Rows:
    """A structured array as compiled code sees it: rows with their fields as attributes."""

    def __init__(self, table):
        self._table, self._rows = table, {}

    def __len__(self):
        return len(self._table)

    def __getitem__(self, index):
        if index not in self._rows:
            fields = ((name, self._table[index][name]) for name in self._table.dtype.names)
            self._rows[index] = SimpleNamespace(**{name: v.astype(int) if v.ndim else int(v) for name, v in fields})
        return self._rows[index]


def guided(kernel):
    plain = atheris.instrument_func(kernel.py_func)

    def copy_of(array):
        return Rows(array) if array.dtype.names else array.astype(float if array.dtype.kind == "f" else int)

    def both(*arrays):
        with contextlib.suppress(ArithmeticError, IndexError), np.errstate(all="ignore"):  # Python's integers differ
            plain(*map(copy_of, arrays))
        return kernel(*arrays)

    return both


def instrument():
    for name, module in list(sys.modules.items()):
        for key, value in vars(module).items() if name.startswith(READERS) else ():
            if hasattr(value, "py_func"):
                setattr(module, key, guided(value))
            elif getattr(value, "__module__", "") == name:
                for function in filter(inspect.isfunction, vars(value).values() if inspect.isclass(value) else [value]):
                    atheris.instrument_func(function)


def read(content):
    LOG.write_bytes(content)
    with contextlib.suppress(InputError):
        frames = Frames.join(list(LogReader(LOG))).checked()
        assert not (frames.payload * (np.arange(frames.payload.shape[1]) >= frames.length[:, None])).any()
        assert (frames.length[frames.flags & FD == 0] <= 8).all()
        assert frames.bus.max() < len(frames.buses)


def scan(content):
    LOG.write_bytes(content)
    with contextlib.suppress(InputError):
        v2x_scan(LOG)


def seeds(target, folder):
    (work := folder / "work").mkdir()
    for name, form in FORMATS.items():
        frames = merged(*(sent(0x1A0, 1.5 + n, "0AFF" + "11" * 10 * bool(k & FD), k) for n, k in enumerate(form.kinds)))
        kind = next((kind for kind in BINARY if name.startswith(kind)), "text")
        if kind == target or (target, name) == ("packing", "candump"):
            yield written(name, frames, work).read_bytes()
    for kind in ("zip", "tar") if target == "packing" else ():
        yield (archive := Path(shutil.make_archive(folder / "archive", kind, work)).read_bytes()[:2560])
        yield gzip.compress(archive)


if __name__ == "__main__":
    (corpus := Path(SCRATCH.name, "corpus")).mkdir()
    fuzzed, first = (
        (scan, samples().values()) if sys.argv[1] == "v2x" else (read, seeds(sys.argv[1], Path(SCRATCH.name)))
    )
    for number, seed in enumerate(first):
        (corpus / str(number)).write_bytes(seed)
        fuzzed(seed)
    for name in ("blf", "pcap", "mf4 unfinished"):  # Numba cannot compile instrumented code
        read(written(name, sent(1, 1.0), Path(SCRATCH.name)).read_bytes())
    read(b"(1.0) can0 123#00\n")
    instrument()
    atheris.Setup([sys.argv[0], str(corpus), "-timeout=20", "-rss_limit_mb=2000", "-seed=1", *sys.argv[2:]], fuzzed)
    atheris.Fuzz()
