"""Put one attack into a capture, and label its frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from axlewatch.can.attacks.masquerades import ON_ONE_SIGNAL, ON_THE_PAYLOAD, forged_payloads, forged_values
from axlewatch.can.attacks.victim import Victim
from axlewatch.can.attacks.wire import likely_bitrate, merge_onto_wire
from axlewatch.can.baseline import Baseline
from axlewatch.can.frames import EXTENDED, MAX_EXTENDED_ID, MAX_STANDARD_ID, TRANSMITTED, Frames, id_text
from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError
from axlewatch.core.units import MICROSECOND, SECOND, to_seconds

_ADDING = ("flood", "id-fuzzing", "payload-fuzzing", "fabrication", "replay")
MASQUERADES = tuple(f"masquerade-{style}" for style in (*ON_ONE_SIGNAL, *ON_THE_PAYLOAD, "coordinated"))
KINDS = (*_ADDING, "suspension", *MASQUERADES)
MAX_RATE = 20_000
_DEFAULT_RATES = {"flood": 10_000.0, "id-fuzzing": 500.0}
_TASK_JITTER = 50 * MICROSECOND
_STUDIED = 300 * SECOND  # on either side of an attack, to learn how the logger stamps frames
_FORGED = np.uint16(1 << 15)  # a flag that nothing else uses


@dataclass(frozen=True)
class Injection:
    kind: str
    start: float | None = None  # seconds after the first frame; by default at 60% of the capture
    seconds: float | None = None  # by default 10 s, or a fifth of a short capture
    ids: Sequence[int] = ()  # by default drawn from the cyclic IDs whose payload moves
    signal: str | None = None
    rate: float | None = None  # added frames a second
    repair: bool = True
    seed: int = 0


@dataclass(frozen=True)
class Episode:
    """One attack. Times are seconds on the capture's clock."""

    kind: str
    start: float
    end: float
    ids: tuple[str, ...] = ()  # empty: any
    detail: str = ""


@dataclass(frozen=True)
class Injected:
    frames: Frames
    labels: Array  # for each frame, whether the attacker sent it
    episode: Episode
    notices: Sequence[str] = ()


def inject_attack(frames: Frames, baseline: Baseline, injection: Injection) -> Injected:
    """`baseline` is the attacker's knowledge of the bus, usually fitted to these very frames."""
    kind, random = injection.kind, np.random.default_rng(injection.seed)
    start, stop = _interval(frames, injection)
    window = (frames.time >= start) & (frames.time < stop)
    victims = [] if kind in ("flood", "id-fuzzing") else _victims(frames, baseline, injection, window, random)
    names, detail = tuple(victim.name for victim in victims), ""
    if kind in MASQUERADES:
        frames, detail = _masquerade(frames, victims, injection, random)
        labels = _displaced(frames, victims)
    elif kind == "suspension":
        start = int(min(frames.time[victim.during[0]] for victim in victims))
        frames = frames[~_displaced(frames, victims)]
        labels = np.zeros(len(frames), np.bool_)
    else:
        bus = int(victims[0].stream["bus"] if victims else np.bincount(frames.bus).argmax())
        parts = [_on_known_id(frames, victim, injection, start, stop, random) for victim in victims]
        forged = Frames.join(parts or [_on_unknown_ids(frames[frames.bus == bus], injection, start, stop, random)])
        names = names or ((id_text(int(forged.keys[0])),) if kind == "flood" else ())
        frames, labels = added(frames, forged, bus, baseline, random)
    times = frames.time[labels] if labels.any() else np.array([start, stop])
    return Injected(frames, labels, Episode(kind, to_seconds(times.min()), to_seconds(times.max()), names, detail))


def on_top(labels: Array, frames: Frames, inject: Callable[[Frames], Injected]) -> Injected:
    """One more attack, on frames of which these `labels` already mark some as forged."""
    injected = inject(replace(frames, flags=frames.flags | labels * _FORGED))
    flags = injected.frames.flags
    return replace(
        injected, frames=replace(injected.frames, flags=flags % _FORGED), labels=injected.labels | (flags >= _FORGED)
    )


def _displaced(frames: Frames, victims: Sequence[Victim]) -> Array:
    """For each frame, whether a victim sent it during the attack."""
    return np.isin(np.arange(len(frames)), np.concatenate([victim.during for victim in victims]))


def _interval(frames: Frames, injection: Injection) -> tuple[int, int]:
    if injection.kind not in KINDS:
        raise InputError(f"no attack is called {injection.kind!r}; choose from {', '.join(KINDS)}")
    if not all(0 <= can_id <= MAX_EXTENDED_ID for can_id in injection.ids):
        raise InputError("an ID has at most 29 bits")
    if injection.rate is not None and not 0 < injection.rate <= MAX_RATE:
        raise InputError(f"the rate must be above 0 and at most {MAX_RATE:,} frames a second")
    if not frames.timed:
        raise InputError("this capture has no timestamps, so an attack has no place in it")
    if any((np.diff(frames.time[frames.bus == bus]) < 0).any() for bus in range(len(frames.buses))):
        raise InputError("time runs backwards in this capture, so an attack has no clear place in it")
    first, span = int(frames.time.min()), to_seconds(np.ptp(frames.time))
    start = 0.6 * span if injection.start is None else injection.start
    seconds = min(10, span / 5) if injection.seconds is None else injection.seconds
    if not (0 <= start < span and seconds > 0):
        raise InputError(f"the attack must last some time, and start within the capture's {span:.1f} s")
    return first + round(start * SECOND), first + round(min(start + seconds, span) * SECOND)


def _victims(
    frames: Frames, baseline: Baseline, injection: Injection, window: Array, random: np.random.Generator
) -> list[Victim]:
    streams, coordinated = baseline.streams, injection.kind == "masquerade-coordinated"
    victims = []
    for can_id in injection.ids:
        numbers = np.flatnonzero(streams["key"] & MAX_EXTENDED_ID == can_id)
        if not len(numbers) or not len((victim := Victim.of(baseline, numbers[0], frames, window)).during):
            raise InputError(f"0x{can_id:03X} is not sent during the attack")
        victims.append(victim)
    tables = baseline.signals
    owners = tables.pair_streams()
    for number in () if victims else random.permutation(np.flatnonzero(streams["cyclic"])).tolist():
        wanted = injection.signal in [tables.names[index] for index in tables.of_stream(number)]
        if (injection.signal and not wanted) or (
            coordinated and not ((owners[0] == number) & (owners[1] != number)).any()
        ):
            continue
        victim = Victim.of(baseline, number, frames, window)
        if len(victim.during) >= 2 and (wanted or victim.moving_signals(frames.payload)):
            victims.append(victim)
            break
    if coordinated and len(victims) == 1:
        partners = owners[1][(owners[0] == victims[0].number) & (owners[1] != victims[0].number)]
        victims += [Victim.of(baseline, number, frames, window) for number in partners[:1].tolist()]
    if not victims or (coordinated and len(victims) != 2) or not all(len(victim.during) for victim in victims):
        need = "two IDs that carry the same quantity" if coordinated else "a cyclic ID whose payload moves"
        raise InputError(f"found no {injection.signal or need} to attack at that time; name the target with --id")
    return victims


def _masquerade(
    frames: Frames, victims: Sequence[Victim], injection: Injection, random: np.random.Generator
) -> tuple[Frames, str]:
    style, payload, details = injection.kind.removeprefix("masquerade-"), frames.payload.copy(), []
    tables, shift = victims[0].baseline.signals, np.zeros(0)
    owners = tables.pair_streams()
    shared = tables.pairs[(owners[0] == victims[-1].number) & (owners[1] == victims[0].number)]
    pair = shared[0] if style == "coordinated" and len(shared) else None
    for victim in victims:
        genuine = frames.payload[victim.during]
        if style in ON_THE_PAYLOAD:
            forged = forged_payloads(style, victim, frames.payload, random)
        else:
            field, forged = victim.field(frames.payload, injection.signal, random), genuine.copy()
            if pair is not None:
                field = tables.signal(pair["partner" if victim is victims[0] else "signal"]).field
            values = field.read(genuine)
            if pair is not None and victim is not victims[0]:  # the second ID tells the same lie
                told = np.interp(np.linspace(0, 1, len(values)), np.linspace(0, 1, len(shift)), shift)
                field.write(forged, np.round(values + pair["slope"] * told).clip(*field.limits))
            else:
                everything = field.read(frames.payload[victim.rows])
                field.write(
                    forged, forged_values(style.replace("coordinated", "drift"), field, everything, values, random)
                )
                shift = field.read(forged) - values
            details.append(f"{victim.name} {field}")
        if injection.repair:
            victim.repair(forged, genuine)
        payload[victim.during] = forged
    return replace(frames, payload=payload), ", ".join(details)


def send_times(start: int, stop: int, rate: float, random: np.random.Generator) -> Array:
    steady = np.arange(random.uniform(0, min(SECOND / rate, stop - start)), stop - start, SECOND / rate)
    return start + np.sort(steady + random.exponential(_TASK_JITTER, len(steady))).astype(np.int64)


def _on_unknown_ids(bus: Frames, injection: Injection, start: int, stop: int, random: np.random.Generator) -> Frames:
    times = send_times(start, stop, injection.rate or _DEFAULT_RATES[injection.kind], random)
    forged, can_id = Frames.zeros(len(times)), injection.ids[0] if injection.ids else 0
    extended = can_id > MAX_STANDARD_ID or (not injection.ids and (bus.flags & EXTENDED).mean() > 0.5)
    forged.time[:], forged.id[:], forged.length[:] = times, can_id, 8
    forged.flags[:] = EXTENDED * extended | TRANSMITTED * ((bus.flags & TRANSMITTED > 0).mean() > 0.5)
    if injection.kind == "id-fuzzing":
        forged.id[:] = random.integers(MAX_EXTENDED_ID if extended else MAX_STANDARD_ID, size=len(times), endpoint=True)
        forged.payload[:] = random.integers(256, size=forged.payload.shape)
    return forged


def _on_known_id(
    frames: Frames, victim: Victim, injection: Injection, start: int, stop: int, random: np.random.Generator
) -> Frames:
    usual_rate = SECOND / victim.stream["period"] if victim.stream["cyclic"] else 50
    times = send_times(start, stop, injection.rate or usual_rate, random)
    latest = victim.latest(frames, times)
    forged = replace(frames[latest], time=times)
    if injection.kind == "replay":  # what was recorded goes out as it was
        earlier = victim.rows[frames.time[victim.rows] < start]
        if not len(earlier):
            raise InputError(f"{victim.name} is not sent before the attack, so there is nothing to replay")
        first = random.integers(max(len(earlier) - len(times), 0), endpoint=True)
        return replace(frames[earlier[(first + np.arange(len(times))) % len(earlier)]], time=times)
    if injection.kind == "payload-fuzzing":
        forged.payload[:, : victim.stream["length"]] = random.integers(256, size=(len(times), victim.stream["length"]))
    else:
        field = victim.field(frames.payload, injection.signal, random)
        values = field.read(forged.payload)
        field.write(forged.payload, forged_values("extreme", field, values, values, random))
    if injection.repair:
        victim.repair(forged.payload, frames.payload[latest], steps_ahead=1)
    return forged


def added(
    frames: Frames, forged: Frames, bus: int, baseline: Baseline, random: np.random.Generator
) -> tuple[Frames, Array]:
    near = (frames.time >= forged.time.min() - _STUDIED) & (frames.time <= forged.time.max() + _STUDIED)
    near &= frames.bus == bus
    own, others = frames[near], frames[~near]
    forged.bus[:] = bus
    bitrate = baseline.bitrate or likely_bitrate(own, baseline.buses[bus].j1939)
    merged, labels = merge_onto_wire(own, forged, bitrate, random)
    everything = replace(Frames.join([merged, others]), buses=frames.buses)
    order = np.argsort(everything.time, kind="stable")
    return everything[order], np.append(labels, np.zeros(len(others), np.bool_))[order]
