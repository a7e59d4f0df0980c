"""Find a payload's checksum among the known forms."""

import numpy as np

from axlewatch.can.checksum_forms import FORMS, Form, residuals
from axlewatch.can.fitting.trace import Trace, thinned
from axlewatch.can.signals.field import counter_field
from axlewatch.core.compiled import Array, Record

_AGREEMENT = 0.98
_MIN_DISTINCT = 8
_SAMPLE, _GLANCE = 6000, 48
_KEYS = 16


def fit_checksum(trace: Trace, stream: Record) -> None:
    length = int(stream["length"])
    if length < 2 or stream["opaque"].any():
        return
    rows = thinned(np.flatnonzero(trace.length == length), _SAMPLE)
    payload = np.ascontiguousarray(trace.payload[rows, :length])
    # In order of first appearance, so that the last third holds payloads that the fit has not seen.
    distinct = payload[np.sort(np.unique(payload.view(f"V{length}"), return_index=True)[1])]
    if len(distinct) < _MIN_DISTINCT:
        return
    glance = thinned(distinct, _GLANCE)
    positions = _candidate_positions(distinct, stream)
    can_key = stream["counters"] and stream["counter_mask"][0] < _KEYS and len(distinct) >= 4 * _KEYS
    for keyed in (False, True) if can_key else (False,):
        for number, form in enumerate(FORMS[1:], 1):
            for position in positions if form.polynomial or not keyed else ():
                if _constants(form, glance, position, keyed, stream, 0.9, 1) is None:
                    continue
                constants = _constants(form, distinct, position, keyed, stream, _AGREEMENT, 2 / 3)
                if constants is not None and not _is_a_copy(distinct, position, stream):
                    stream["checksum"], stream["checksum_byte"], stream["checksum_keyed"] = number, position, keyed
                    stream["checksum_constant"] = constants
                    stream["checksum_proof"] = _proof(distinct, position, stream)
                    return


def _candidate_positions(distinct: Array, stream: Record) -> list[int]:
    """A checksum changes whenever anything else does. Those that change most come first; makers favour the ends."""
    changes = (distinct[1:] != distinct[:-1]).mean(axis=0)
    lively = np.flatnonzero(changes > 0.6).tolist()
    counter = stream["counter_byte"][0] if stream["counters"] == 1 else -1
    ends = (0, distinct.shape[1] - 1)
    return sorted(lively, key=lambda byte: (byte not in ends, byte == counter, -round(changes[byte], 1), -byte))[:4]


def _constants(
    form: Form, payload: Array, position: int, keyed: bool, stream: Record, agreement: float, fitted_share: float
) -> Array | None:
    left = residuals(form, payload, position)
    keys = np.zeros(len(payload), np.int64)
    if keyed:
        keys = counter_field(stream, 0).read(payload)
    split = int(fitted_share * len(payload))
    votes = np.bincount(keys[:split] * 256 + left[:split], minlength=_KEYS * 256).reshape(_KEYS, 256)
    constants = np.where(votes.any(axis=1), votes.argmax(axis=1), -1)
    agrees = constants[keys] == left
    return constants if all(part.mean() >= agreement for part in np.split(agrees, [split]) if len(part)) else None


def _is_a_copy(distinct: Array, position: int, stream: Record) -> bool:
    """Two wheels at one speed cancel in an XOR, but only until the first bend."""
    counters = stream["counter_byte"][: stream["counters"]]
    column = distinct[:, position, None]
    same = (column == distinct).mean(axis=0) > _AGREEMENT
    return bool(np.delete(same, [position, *counters]).any())


def _proof(distinct: Array, position: int, stream: Record) -> int:
    """A lower estimate of the independent changes in the data, beyond the counter, that the form has survived."""
    data = distinct.copy()
    for index in range(stream["counters"]):
        counter_field(stream, index).write(data, np.zeros(1))
    data[:, position] = 0
    moving = np.bitwise_or.reduce(data ^ data[0], axis=0)
    states = len(np.unique(data.view(f"V{data.shape[1]}")))
    # One moving byte cannot tell a checksum from a scaled copy of that byte.
    ceiling = 1000 if np.count_nonzero(moving) + (stream["counters"] > 0) >= 2 else 5
    return min(states - 1, 2 * int(np.unpackbits(moving).sum()), ceiling)
