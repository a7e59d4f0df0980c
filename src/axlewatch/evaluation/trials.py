"""Pair each test capture with attack-free traffic to learn from, split by capture or by time and never overlapping."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from axlewatch.can.attacks.injection import KINDS, Episode, Injection, inject_attack
from axlewatch.can.fitting.streams import fit_baseline
from axlewatch.core.errors import InputError
from axlewatch.core.units import SECOND
from axlewatch.evaluation.recording import Recording, spells

LEARNED_SHARE = 0.6
_WARM_UP = 2.0  # seconds of clean traffic that a test keeps ahead of its attack
_LEAST_LEAD_IN = 1.0
_ATTACK_SECONDS, _QUIET_START = 10.0, 4.0
_DRAWS = 5


@dataclass(frozen=True)
class Trial:
    name: str  # trials of one name are reported together
    baseline: tuple[Recording, ...]
    test: Recording
    episodes: tuple[Episode, ...]
    data: str = "recorded"


def attack_trials(recordings: Sequence[Recording], given: Sequence[Recording]) -> Iterator[Trial]:
    for test in recordings:
        if test.attack.any():
            baseline, part = _given_baseline(test, given) if given else _find_baseline(test, recordings)
            yield Trial(test.name, tuple(baseline), part, episodes_of(part))


def clean_trials(recordings: Sequence[Recording], given: Sequence[Recording]) -> Iterator[Trial]:
    """The rest of each attack-free capture after its first 60%, and the whole of it after the car's previous one."""
    clean = [recording for recording in recordings if not recording.attack.any()]
    for index, recording in enumerate(clean):
        if given:
            yield Trial("clean", tuple(_given_baseline(recording, given)[0]), recording, ())
            continue
        start, rest = recording.split(LEARNED_SHARE * recording.seconds)
        yield Trial("clean, same capture", (start,), rest, ())
        others = reversed(clean[index + 1 :] + clean[:index])
        if other := next((one for one in others if one.is_same_car(recording) and not one.overlaps(recording)), None):
            yield Trial("clean, other capture", (other,), recording, ())


def injected_trials(recording: Recording, episodes: int, seed: int, kinds: Sequence[str] = KINDS) -> Iterator[Trial]:
    """Attacks of each kind in the unseen part of a clean capture, on IDs drawn among those whose payload moves."""
    split = LEARNED_SHARE * recording.seconds
    start, rest = recording.split(split)
    knowledge = fit_baseline([recording.frames], recording.frames.buses)
    random = np.random.default_rng(seed)
    seconds = min(_ATTACK_SECONDS, rest.seconds / 2)
    earliest = split + min(_QUIET_START, rest.seconds / 3)
    for kind in kinds:
        for _ in range(episodes):
            for _ in range(_DRAWS):
                begin = random.uniform(earliest, recording.seconds - seconds)
                injection = Injection(kind, begin, seconds, seed=int(random.integers(2**31)))
                try:
                    injected = inject_attack(recording.frames, knowledge, injection)
                except InputError:
                    continue
                # A masquerade that says just what the ECU would have said is no attack.
                if kind.startswith("masquerade") and np.array_equal(injected.frames.payload, recording.frames.payload):
                    continue
                test = Recording(recording.name, injected.frames, injected.labels).split(split)[1]
                yield Trial(kind, (start,), test, (injected.episode,), data="injected")
                break


def episodes_of(recording: Recording) -> tuple[Episode, ...]:
    return tuple(Episode(recording.name, *spell) for spell in spells(recording.frames[recording.attack]))


def _given_baseline(test: Recording, given: Sequence[Recording]) -> tuple[Sequence[Recording], Recording]:
    for recording in given:
        if recording.attack.any():
            raise InputError(f"{recording.name} has frames labelled as attacks, so it cannot be a baseline")
        if recording.overlaps(test):
            raise InputError(f"the baseline {recording.name} shares traffic with {test.name}; scores would be inflated")
    return given, test


def _find_baseline(test: Recording, recordings: Sequence[Recording]) -> tuple[Sequence[Recording], Recording]:
    """Other clean captures and the start of a shared background; failing those, the lead-ins of other attacks."""
    kin = [recording for recording in recordings if recording is not test and recording.is_same_car(test)]
    clean = [recording for recording in kin if not recording.attack.any()]
    baseline = [recording for recording in clean if not recording.overlaps(test)]
    background = next((recording for recording in clean if recording not in baseline), None)
    if not clean:
        for recording in kin:
            usable = recording.lead_in >= _LEAST_LEAD_IN and not recording.overlaps(test)
            if usable and not any(recording.overlaps(other) for other in baseline):
                baseline.append(recording.split(recording.lead_in - 1 / SECOND)[0])
    if background or not baseline:
        split = min(LEARNED_SHARE * test.seconds, test.lead_in - _WARM_UP)
        if background and split < test.seconds / 5:  # attacked from start to end
            split = LEARNED_SHARE * test.seconds
        if split < _LEAST_LEAD_IN:
            raise InputError(f"{test.name}: no attack-free traffic to learn from; name some with --baseline")
        start, rest = (background or test).split(split)[0], test.split(split)[1]
        return _given_baseline(rest, [*baseline, start])[0], replace(rest, name=test.name)
    return baseline, test
