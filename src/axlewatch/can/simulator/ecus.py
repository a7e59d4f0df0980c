"""What each ECU asks its controller to send, and when."""

from collections.abc import Mapping

import numpy as np

from axlewatch.can.checksum_forms import seal
from axlewatch.can.frames import Frames
from axlewatch.can.simulator.car import CLOCK_SKEW_PPM, Message
from axlewatch.can.simulator.driving import STEP
from axlewatch.core.compiled import Array
from axlewatch.core.units import MICROSECOND, MILLISECOND, SECOND

_TASK_JITTER = 60 * MICROSECOND


def requests(can_id: int | Array, time: Array, payload: Array, length: int) -> Frames:
    frames = Frames.zeros(len(time))
    frames.time[:], frames.id[:], frames.length[:], frames.payload[:, :length] = (
        time,
        can_id,
        length,
        payload[:, :length],
    )
    return frames


def task_delays(count: int, random: np.random.Generator) -> Array:
    return random.exponential(_TASK_JITTER, count)


def message_requests(
    message: Message, signals: Mapping[str, Array], seconds: float, random: np.random.Generator
) -> Frames:
    words = _encode(message, signals)
    time = np.zeros(0)
    if message.period_ms:
        period = message.period_ms * MILLISECOND * (1 + CLOCK_SKEW_PPM[message.ecu] / 1e6)
        time = np.arange(random.uniform(0, period), seconds * SECOND, period)
    if message.on_change or not message.period_ms:
        changes = (np.flatnonzero(np.diff(words)) + 1.3) * STEP * SECOND
        time = np.sort(np.append(time, changes[changes < seconds * SECOND]))
    payload = words[(time / (STEP * SECOND)).astype(np.int64)].view(np.uint8).reshape(-1, 8)[:, : message.length]
    if message.counter_modulus:
        counter = (np.arange(len(time)) + random.integers(16)) % message.counter_modulus
        payload[:, -2] |= counter.astype(np.uint8)
    if message.checksum:
        seal(message.form, payload, message.length - 1, np.array(message.id & message.form.mask))
    return requests(message.id, time + task_delays(len(time), random), payload, message.length)


def _encode(message: Message, signals: Mapping[str, Array]) -> Array:
    payload = np.zeros((len(signals["speed"]), 8), np.uint8)
    for signal in message.signals:
        raw = np.round((signals[signal.name] - signal.offset) / signal.scale)
        signal.field.write(payload, raw.clip(*signal.field.limits))
    return payload.view(np.int64)[:, 0]
