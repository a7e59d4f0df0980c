"""A stretch of payloads is played back. Sensor noise never repeats itself, so a long exact match is a recording.

Every few frames, a hash of a noisy ID's last 16 payloads is looked up among those of the baseline and of this scan.
Each is kept with a hash of its circumstances: if they match too, or if many IDs repeat, the log itself is a copy.
"""

from typing import Any

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.checks.check import Check, integers, per_bus, per_stream
from axlewatch.can.checks.masquerade import masquerade
from axlewatch.can.traffic import CROWDED, FAULTY, NO_DATA
from axlewatch.core.compiled import Array, Record, Table, count_bits, helper, kernel, signed
from axlewatch.core.evidence import Facts, note
from axlewatch.core.units import LONG_AGO, MICROSECOND, SECOND, spoken

MEMORY = 1 << 19  # fingerprints; a new one replaces whichever has its place
_WINDOW = 16
_LEAST_CHANGES = 10  # of noisy signals, in a window that is worth a fingerprint
_LONGEST_LOOP = 256
_CHANGES_TO_PROVE = 72  # beyond the first window; long enough for a loop to come round and be recognised
_MIX = -0x61C8864680B583EB


def remembered(state: tuple[Any, ...]) -> Array:
    """The fingerprints that a scan has gathered, for a baseline to keep."""
    memory: Array = state[-1]
    return np.asarray(memory[memory != 0])


def _start(baseline: Baseline) -> tuple[Any, ...]:
    memory = np.zeros(MEMORY, np.int64)
    memory[baseline.fingerprints >> 16 & MEMORY - 1] = baseline.fingerprints
    recent = [("numbers", "i8", _WINDOW), ("times", "i8", _WINDOW)]
    states = per_stream(
        baseline,
        [
            *integers(
                "watched hash noise older changes count matched blamed seen_at landmark landmark_at looping_until"
            ),
            *recent,
        ],
    )
    states["watched"] = baseline.streams["noise"].any(axis=1) & baseline.streams["cyclic"]
    states["seen_at"] = LONG_AGO
    return states, per_bus(integers("hash")), memory


@helper
def _mixed(value: int) -> int:
    value = (value ^ value >> 31) * _MIX
    return value ^ value >> 29


@helper
def _is_widespread(frame: Record, streams: Table, states: Table) -> bool:
    others = 0
    for slot in range(len(streams)):
        others += slot != frame.slot and streams[slot].bus == frame.bus and frame.now - states[slot].seen_at < SECOND
    return others >= 2


@helper
def _loops(state: Record) -> bool:
    """With its sensor at rest, a payload can still go round with a counter that was not recognised."""
    if state.hash == state.landmark or state.count < state.looping_until:
        state.looping_until = state.count + _LONGEST_LOOP
    elif state.matched == 0 or state.count - state.landmark_at > _LONGEST_LOOP:
        state.landmark, state.landmark_at = state.hash, state.count
    return bool(state.count < state.looping_until)


@kernel
def _inspect(
    frames: Table, payload: Array, streams: Table, out: Table, states: Table, buses: Table, memory: Array
) -> int:
    count, words = 0, payload.view(np.int64)
    for at in range(len(frames)):
        frame = frames[at]
        bus = buses[frame.bus]
        bus.hash = (bus.hash << 8) + (frame.word * _MIX >> 32) + frame.key
        if frame.slot >= len(streams) or not states[frame.slot].watched or frame.marks & (NO_DATA | FAULTY | CROWDED):
            continue
        stream, state = streams[frame.slot], states[frame.slot]
        content, noise = signed(frame.bus) << 32 | frame.key, 0
        for index in range(words.shape[1] if frame.length > 8 else 1):
            content = content * _MIX + (words[at, index] & stream.content[index])
            noise = noise * _MIX + (words[at, index] & stream.noise[index])
        # Flickering between two values is too easy to repeat by chance.
        changed = noise != state.noise and noise != state.older
        if noise != state.noise:
            state.older, state.noise = state.noise, noise
        state.hash = (state.hash << 64 // _WINDOW) + _mixed(content)
        state.changes = state.changes << 1 & 0xFFFF | changed
        span = frame.now - state.times[state.count % _WINDOW]
        state.numbers[state.count % _WINDOW], state.times[state.count % _WINDOW] = frame.number, frame.now
        state.count += 1
        if changed and state.hash & 0x30 == 0 and count_bits(state.changes) >= _LEAST_CHANGES:
            fingerprint = _mixed(state.hash) & ~0xFFFF | _mixed(bus.hash) & 0xFF00 | _mixed(span // MICROSECOND) & 0xFF
            known = memory[fingerprint >> 16 & MEMORY - 1]
            seen = known >> 16 == fingerprint >> 16
            exact_time = (known ^ fingerprint) & 0xFF == 0 and (span + 500) // MICROSECOND % 100 != 0
            copied = exact_time or (known ^ fingerprint) & 0xFF00 == 0
            if seen and not copied and not _loops(state) and not _is_widespread(frame, streams, states):
                state.matched = max(state.matched, 1)
            else:
                memory[fingerprint >> 16 & MEMORY - 1], state.matched = fingerprint, 0
            state.seen_at = frame.now if seen else state.seen_at
            proven = state.matched > _CHANGES_TO_PROVE
            # Frames are blamed only once a fingerprint has covered them.
            for past in range(max(state.blamed, state.count - _WINDOW), state.count if state.matched else 0):
                count = note(out, count, at, frame, 0, 1.0 if proven and past == state.count - 1 else 0.0, 0)
                out[count - 1].frame, out[count - 1].time = state.numbers[past % _WINDOW], state.times[past % _WINDOW]
                state.blamed = state.count
        state.matched += state.matched > 0 and changed
    return count


def _explain(facts: Facts) -> str:
    span = spoken(facts.own.last - facts.own.first)
    return f"{facts.name} repeated {facts.own.count:,} earlier payloads exactly, noise and all, for {span}"


CHECK = Check(
    "playback", "payloads that repeat an earlier stretch exactly", (masquerade("playback", _explain),), _inspect, _start
)
