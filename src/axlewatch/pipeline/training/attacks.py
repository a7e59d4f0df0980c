"""Short stretches of attack-free traffic, each with one attack from a menu."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from axlewatch.can.attacks.injection import MASQUERADES, Injected, Injection, inject_attack
from axlewatch.can.attacks.lies import Lie, data_signals, told
from axlewatch.can.baseline import Baseline
from axlewatch.can.frames import EXTENDED_KEY, MAX_EXTENDED_ID, MAX_STANDARD_ID, Frames
from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError
from axlewatch.core.units import SECOND
from axlewatch.nets.examples import RUN

_SECONDS, _LEAD_IN = 9.0, 3.0
_BURSTS, _BURST_RATES = 0.2, (100, 3000)
# An attack, its family, and the range of its added frames a second. Suspension has no frame that a window could hold.
type Menu = Sequence[tuple[str, str, tuple[int, int] | None]]
_LIE, _IN_STEP = "lie", [*[("replay", "replay")] * 4, ("payload-fuzzing", "fuzzing"), ("fabrication", "fabrication")]
MENU: Menu = (
    ("flood", "flood", (100, 5000)),
    ("id-fuzzing", "fuzzing", (3, 1000)),
    ("payload-fuzzing", "fuzzing", (1, 100)),
    *[("fabrication", "fabrication", (1, 500))] * 2,
    *[("replay", "replay", (1, 100))] * 2,
    *[("masquerade", "masquerade", (1, 1))] * 3,
)


@dataclass(frozen=True)
class Attack:
    frames: Frames
    labels: Array
    family: str


def timed_menu(emphasis: Mapping[str, float] | None = None) -> Menu:
    """With small lies and attacks at an ID's own rate too, and with each family as often as its `emphasis` says."""
    menu = (*MENU, *[(_LIE, "fabrication", (2, 50))] * 2, *[(kind, family, None) for kind, family in _IN_STEP])
    usual = np.mean(list(emphasis.values())) if emphasis else 1
    times = [round(4 * (emphasis or {}).get(family, usual) / usual) for _, family, _ in menu]
    return [each for each, count in zip(menu, times, strict=True) for _ in range(max(count, 1))]


def pieces_of(parts: Sequence[Frames], fewest: int = 2 * RUN) -> Iterator[Frames]:
    """Each bus on its own, and cut where its time runs backwards by more than a reordering."""
    for frames in parts:
        for bus in np.unique(frames.bus):
            own = frames[frames.bus == bus]
            for rows in np.split(np.arange(len(own)), np.flatnonzero(np.diff(own.time) < -(10**7)) + 1):
                if len(rows) >= fewest:
                    yield replace(own[rows], time=np.maximum.accumulate(own.time[rows]))


def stretch_of(piece: Frames, random: np.random.Generator) -> Frames:
    begin = piece.time[0] + random.uniform(0, max(0, piece.time[-1] - piece.time[0] - _SECONDS * SECOND))
    first, last = piece.time.searchsorted([begin, begin + _SECONDS * SECOND])
    return piece[max(0, min(first, last - 2 * RUN)) : max(last, 2 * RUN)]


def attacked(stretch: Frames, knowledge: Baseline, random: np.random.Generator, menu: Menu) -> Attack | None:
    """With one attack from the menu, or None if there is nothing to attack. `knowledge` is the attacker's."""
    seconds = (stretch.time[-1] - stretch.time[0]) / SECOND
    kind, family, rates = menu[int(random.integers(len(menu)))]
    start = min(_LEAD_IN, seconds / 3) * random.uniform(0.7, 1.3)
    burst = kind != "masquerade" and random.random() < _BURSTS  # an attack's end has to be learned too
    rates = _BURST_RATES if burst else rates
    injection = Injection(
        str(random.choice([*MASQUERADES, *["masquerade-extreme"] * 3])) if kind == "masquerade" else kind,
        start,
        random.uniform(0.002, 0.05) if burst else (seconds - start) * random.uniform(0.4, 0.9),
        _targets(kind, stretch, knowledge, random),
        rate=float(np.exp(random.uniform(*np.log(rates)))) if rates else None,
        repair=bool(random.random() < 0.6),
        seed=int(random.integers(2**31)),
    )
    try:
        injected = (_small_lie if kind == _LIE else inject_attack)(stretch, knowledge, injection)
    except InputError:
        return None
    if not injected or not injected.labels.any() or np.array_equal(injected.frames.payload, stretch.payload):
        return None
    return Attack(injected.frames, injected.labels, family)


def attacks_on(captures: Sequence[Frames], knowledge: Baseline, seed: int, most: int = 60) -> list[Attack]:
    """Stretches of the captures, each with one attack; about one for each two seconds."""
    random, pieces, menu = np.random.default_rng(seed), list(pieces_of(captures)), timed_menu()
    seconds = np.array([np.ptp(piece.time) / SECOND for piece in pieces])
    chosen = (
        random.choice(len(pieces), min(int(seconds.sum() / 2), most), p=seconds / seconds.sum())
        if seconds.any()
        else ()
    )
    return [
        found for number in chosen if (found := attacked(stretch_of(pieces[number], random), knowledge, random, menu))
    ]


def _small_lie(stretch: Frames, knowledge: Baseline, injection: Injection) -> Injected | None:
    random, rows = np.random.default_rng(injection.seed), knowledge.signals.rows
    signals = np.array(data_signals(knowledge), np.int64)
    signals = random.permutation(signals[knowledge.streams["bus"][rows["stream"][signals]] == stretch.bus[0]])
    chosen = signals[np.sort(np.unique(rows["stream"][signals], return_index=True)[1])][: random.integers(1, 3)]
    start, stop = (
        int(stretch.time[0] + at * SECOND) for at in np.cumsum([injection.start or 0, injection.seconds or 0])
    )
    lie = Lie(tuple(chosen.tolist()), 2 ** random.uniform(-6, -1), "added", start, stop, injection.rate or 1)
    return told(lie, stretch, knowledge, random) if len(chosen) else None


def _targets(kind: str, stretch: Frames, knowledge: Baseline, random: np.random.Generator) -> tuple[int, ...]:
    """Empty leaves the choice to the injector."""
    if kind in ("replay", "payload-fuzzing") and random.random() < 0.5:
        return tuple(np.unique(random.choice(stretch.id, random.integers(1, 8))).tolist())
    if kind != "flood":
        return ()
    highest = MAX_EXTENDED_ID if (knowledge.streams["key"] & EXTENDED_KEY > 0).mean() > 0.5 else MAX_STANDARD_ID
    return () if random.random() < 0.3 else (int(random.integers(highest)),)
