"""A stretch of payloads is played back. Sensor noise never repeats itself, so a long exact match is a recording.

Every few changes of a noisy ID, a hash of its last 16 is looked up among those of the baseline and of this scan.
Each is kept with a hash of its circumstances: if they match too, or if many IDs repeat, the log itself is a copy.
"""

from typing import Any

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.checks.check import Check, integers, per_bus, per_stream
from axlewatch.can.checks.masquerade import masquerade
from axlewatch.can.checks.recent import RECENT_FIELDS, note_recent, remember
from axlewatch.can.traffic import DOUBTFUL
from axlewatch.core.compiled import GOLDEN, Array, Record, Table, helper, kernel, signed
from axlewatch.core.evidence import Facts
from axlewatch.core.units import LONG_AGO, MICROSECOND, SECOND, spoken

MEMORY = 1 << 19  # fingerprints; a new one replaces whichever has its place
_WINDOW = 16  # changes
_CHANGES_TO_PROVE = 72  # beyond the first window; long enough for a loop to come round and be recognised
_LONGEST_LOOP = 256


def remembered(state: tuple[Any, ...]) -> Array:
    """The fingerprints that a scan has gathered, for a baseline to keep."""
    memory: Array = state[-1]
    return np.asarray(memory[memory != 0])


def _start(baseline: Baseline) -> tuple[Any, ...]:
    memory = np.zeros(MEMORY, np.int64)
    memory[baseline.fingerprints >> 16 & MEMORY - 1] = baseline.fingerprints
    fields = "watched hash noise older held changes changed_at matched seen_at landmark landmark_at looping_until"
    states = per_stream(baseline, [*integers(fields), *RECENT_FIELDS])
    states["watched"] = baseline.streams["noise"].any(axis=1) & baseline.streams["cyclic"]
    states["seen_at"] = LONG_AGO
    return states, per_bus(integers("hash")), memory


@helper
def _mixed(value: int) -> int:
    value = (value ^ value >> 31) * GOLDEN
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
    if state.hash == state.landmark or state.changes < state.looping_until:
        state.looping_until = state.changes + _LONGEST_LOOP
    elif state.matched == 0 or state.changes - state.landmark_at > _LONGEST_LOOP:
        state.landmark, state.landmark_at = state.hash, state.changes
    return bool(state.changes < state.looping_until)


@helper
def _is_played_back(frame: Record, bus: Record, streams: Table, states: Table, memory: Array) -> bool:
    state = states[frame.slot]
    gap = (frame.now - state.changed_at + MICROSECOND // 2) // MICROSECOND
    fingerprint = _mixed(state.hash) & ~0xFFFF | _mixed(bus.hash) & 0xFF00 | _mixed(gap) & 0xFF
    place = fingerprint >> 16 & MEMORY - 1
    differs = memory[place] ^ fingerprint
    if differs >> 16:
        memory[place] = fingerprint
        return False
    state.seen_at = frame.now
    copied = differs & 0xFF00 == 0 or (differs & 0xFF == 0 and gap % 100 != 0)  # a coarse clock often agrees by chance
    return not (copied or _loops(state) or _is_widespread(frame, streams, states))


@kernel
def _inspect(
    frames: Table, payload: Array, streams: Table, out: Table, states: Table, buses: Table, memory: Array
) -> int:
    count, words = 0, payload.view(np.int64)
    for at in range(len(frames)):
        frame = frames[at]
        bus = buses[frame.bus]
        bus.hash = (bus.hash << 8) + (frame.word * GOLDEN >> 32) + frame.key
        if frame.slot >= len(streams) or not states[frame.slot].watched or frame.marks & DOUBTFUL:
            continue
        stream, state = streams[frame.slot], states[frame.slot]
        content, noise = signed(frame.bus) << 32 | frame.key, 0
        for index in range(words.shape[1] if frame.length > 8 else 1):
            content = content * GOLDEN + (words[at, index] & stream.content[index])
            noise = noise * GOLDEN + (words[at, index] & stream.noise[index])
        remember(state, frame)
        state.held += 1
        if noise == state.noise:
            continue
        flickers, state.older, state.noise = noise == state.older, state.noise, noise
        if flickers:  # between two values, which is too easy to repeat by chance
            continue
        state.hash = (state.hash << 64 // _WINDOW) + _mixed(content + state.held * GOLDEN)
        state.changes, state.matched, state.held = state.changes + 1, state.matched + (state.matched > 0), 0
        if state.hash & 0x30 == 0 and state.changes >= _WINDOW:
            state.matched = max(state.matched, 1) if _is_played_back(frame, bus, streams, states, memory) else 0
            if state.matched:
                back = _WINDOW if state.matched == 1 else state.count
                count = note_recent(state, back, 0, state.matched > _CHANGES_TO_PROVE, at, frame, out, count)
        state.changed_at = frame.now
    return count


def _explain(facts: Facts) -> str:
    span = spoken(facts.own.last - facts.own.first)
    return f"{facts.name} repeated {facts.own.count:,} earlier payloads exactly, noise and all, for {span}"


CHECK = Check(
    "playback",
    "payloads that repeat an earlier stretch exactly",
    (masquerade("playback", _explain, replays=True),),
    _inspect,
    _start,
)
