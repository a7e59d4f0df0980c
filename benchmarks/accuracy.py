"""The accuracy tables of docs/results.md, measured on the public data under AXLEWATCH_DATA.

python benchmarks/accuracy.py [attacks] [clean] [stress] [injected] [signals] [held-out]
"""

import os
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

import axlewatch
from axlewatch.can.fitting.streams import fit_baseline
from axlewatch.can.signals.dbc import Dbc
from axlewatch.can.signals.field import EVERY_PAGE, Kind
from axlewatch.core.text import table
from axlewatch.evaluation.benchmark import load_recordings, score_trials
from axlewatch.evaluation.detectors import trainer_named
from axlewatch.evaluation.recording import Recording
from axlewatch.evaluation.scoring import Figures
from axlewatch.evaluation.trials import Trial, clean_trials, injected_trials
from axlewatch.evaluation.vehicles import ATTACK_SETS, HELD_OUT, INJECTED, VEHICLES
from axlewatch.outputs.text import evaluation_text
from harness import parser_for, sized

DATA = Path(os.environ["AXLEWATCH_DATA"]) / "can"
DETECTORS = ("axlewatch", "rules", "isolation-forest")[: sized(None, 1)]
CARS = {name: VEHICLES[name] for name in sized(VEHICLES, ["Genesis"])}

DBCS = {
    "Genesis": "hyundai_i30_2014",
    "Forester": "subaru_forester_2017_generated",
    "Leaf ZE0": "EV-can_ZE0",
    "Leaf e+": "EV-can_ZE1",
}


def recordings(pattern: str) -> list[Recording]:
    return load_recordings(sorted(DATA.glob(pattern)), [])


def score(trials: Iterable[Trial], detectors: Sequence[str] = DETECTORS) -> list[Figures]:
    return score_trials("all", trials, {name: trainer_named(name) for name in detectors})


def show(rows: Sequence[Figures]) -> None:
    print("\n".join(evaluation_text([vars(row) for row in rows])))
    for row in rows:
        if row.detector == "axlewatch" and row.novelties_per_minute is not None:
            print(f"{row.attack}: {row.novelties_per_minute:.1f} novelties a minute")


def attacks() -> None:
    rows = axlewatch.evaluate([DATA / name for name in sized(ATTACK_SETS, ["crysys", "hcrl"])], DETECTORS).rows
    rows = [row for row in rows if row.episodes and not row.attack.startswith("labeled_")]  # copies of other captures
    show(rows)
    for row in rows[:: len(DETECTORS)]:
        print(f"{row.attack} was learned from: {'; '.join(row.learned_from)}")
    for title, masquerades in (("injections", False), ("masquerades", True)):
        for detector in DETECTORS:
            own = [
                r for r in rows if r.detector == detector and ("masq" in r.attack or "mod" in r.attack) == masquerades
            ]
            delays = [row.time_to_detect for row in own if row.time_to_detect is not None]
            median = f"{1000 * statistics.median(delays):.1f} ms" if delays else "-"
            mean = statistics.mean(row.f1 or 0 for row in own)
            print(f"{title}, {detector}: {len(delays)} of {len(own)} found, median {median}, mean F1 {mean:.3f}")


def clean(vehicles: dict[str, str] = CARS) -> None:
    show(score(chain.from_iterable(clean_trials(recordings(pattern), []) for pattern in vehicles.values())))


def stress() -> None:
    """Learn one fifth of a recording and scan the other four, for each fifth of each one longer than 25 s."""

    def trials() -> Iterator[Trial]:
        for recording in chain.from_iterable(map(recordings, CARS.values())):
            for fifth in range(5 if recording.seconds > 25 else 0):
                before, rest = recording.split(recording.seconds * fifth / 5)
                learned, after = rest.split(recording.seconds / 5)
                yield from (Trial("a fifth learned", (learned,), p, ()) for p in (before, after) if len(p.frames) > 100)

    show(score(trials(), ["axlewatch"]))


def injected() -> None:
    longest = [
        max(recordings(VEHICLES[name]), key=lambda recording: recording.seconds) for name in INJECTED if name in CARS
    ]

    def trials() -> Iterator[Trial]:
        for recording in longest:
            tables = (model := fit_baseline([recording.frames], recording.frames.buses)).signals
            keys = model.streams["key"]
            lively = (tables.rows["kind"] == Kind.PHYSICAL) & tables.rows["noisy"] & (tables.rows["changes"] >= 100)
            noisy_ids = set((keys[tables.rows["stream"][lively]] & 0x1FFFFFFF).tolist())
            for trial in injected_trials(recording, episodes=sized(15, 1), seed=2027):
                yield trial
                if trial.name.startswith("masq") and int(trial.episodes[0].ids[0], 16) in noisy_ids:
                    yield Trial(
                        f"{trial.name}, IDs with a live sensor", trial.baseline, trial.test, trial.episodes, trial.data
                    )

    show(sorted(score(trials(), ["axlewatch"]), key=lambda row: row.attack))


def signals() -> None:
    """A signal is exact if its moving bits are those of one discovered signal. Cuts lie between two moving bits."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for vehicle, name in ((car, DBCS[car]) for car in DBCS if car in CARS):
        dbc, captures = Dbc(DATA / "dbc" / f"{name}.dbc"), [r.frames for r in recordings(VEHICLES[vehicle])]
        model = fit_baseline(captures, ["can0"])
        for number, stream in enumerate(model.streams):
            message = dbc.find(int(stream["key"]), int(stream["length"]), j1939=False)
            if not message or any(signal.page != EVERY_PAGE for signal in message.signals):
                continue
            moving = set(np.flatnonzero(np.unpackbits(stream["moved"].view(np.uint8), bitorder="little")).tolist())
            ours = [model.signals.signal(index) for index in model.signals.of_stream(number)]
            found, true = ([[b for b in s.field.bits if b in moving] for s in side] for side in (ours, message.signals))
            true = [bits for bits in true if bits]
            named = set(chain.from_iterable(true))
            joins = [{pair for bits in side for pair in pairwise(bits)} for side in (found, true)]
            neighbours = joins[0] | joins[1] | {(bit, bit + 1) for bit in named if bit % 8 < 7}
            neighbours = {pair for pair in neighbours if set(pair) <= named}
            cuts, true_cuts = neighbours - joins[0], neighbours - joins[1]
            for row in (counts[vehicle], counts["all"]):
                row.update(signals=len(true), exact=sum(bits in found for bits in true), places=len(neighbours))
                row.update(wrong=len(cuts ^ true_cuts), hits=len(cuts & true_cuts), cuts=len(cuts) + len(true_cuts))
    rows = [
        (
            name,
            c["signals"],
            *(
                f"{share:.0%}"
                for share in (c["exact"] / c["signals"], 2 * c["hits"] / c["cuts"], 1 - c["wrong"] / c["places"])
            ),
        )
        for name, c in counts.items()
    ]
    print("\n".join(table(("VEHICLE", "MOVING SIGNALS", "EXACT", "F1 OF CUTS", "NEIGHBOURING BITS RIGHT"), rows)))


if __name__ == "__main__":
    parts = {"attacks": attacks, "clean": clean, "stress": stress, "injected": injected, "signals": signals}
    parts["held-out"] = lambda: clean(HELD_OUT)
    parser = parser_for(__doc__)
    parser.add_argument("parts", nargs="*", choices=parts)
    for part in parser.parse_args().parts or parts:
        print(f"\n== {part}", flush=True)
        parts[part]()
