"""The one streaming path from frames to incidents. Any batching of the same frames gives the same result."""

import mmap
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.checks import CHECK_REASONS, CHECKS, REASONS, TIMELESS, playback, silence
from axlewatch.can.checks.check import room_for_findings
from axlewatch.can.context import DrivingContext
from axlewatch.can.drift import Drift, DriftWatch, Paces
from axlewatch.can.evidence import Evidence
from axlewatch.can.explaining import incident_of, novelties_of
from axlewatch.can.frames import MAX_BUSES, Frames
from axlewatch.can.retiming import Retiming
from axlewatch.can.traffic import FRAME, Traffic, slot_count
from axlewatch.can.witness import PARTS, Witness, is_about_novelty
from axlewatch.core.calibration import Calibration
from axlewatch.core.compiled import Array, Table
from axlewatch.core.evidence import FINDING, NO_FRAME
from axlewatch.core.grouping import Case, Docket
from axlewatch.core.incident import Incident, Novelty
from axlewatch.core.units import SECOND
from axlewatch.core.weighing import VERDICT, Scales

_STEP_FRAMES = 16_384  # small enough that every check finds the frames still in the CPU's cache
_THIN_SECONDS, _RETIMING = 10, 4 * SECOND
USUAL_TEMPERATURE = 2.8  # fitted by `evaluate response`, on real drives
_REMEMBERED_SWEEPS = 1024
_SAME_BUSES = np.arange(MAX_BUSES, dtype=np.uint8)


def log_odds(scores: Array) -> Array:
    """The checks' scores on a scale that a temperature can calibrate: 4 at proof, and -4 for an unanswered doubt."""
    return 40 * (scores - 0.4)


@dataclass(frozen=True)
class Progress:
    """What one batch settled."""

    scores: Array  # 0 to 1 for each frame of the batch, from the past alone; 0.5 or more is proof
    flagged: Array  # numbers of the frames blamed, counted from the stream's first; they may lie in earlier batches
    incidents: list[Incident]  # those that have ended


class Detector:
    """The checks, and a `witness` if one is given. The detector in `nets` brings the model's own network."""

    def __init__(
        self,
        baseline: Baseline,
        *,
        judge_from: int = 0,
        measuring: bool = False,
        witness: Witness | None = None,
        on_paces: Paces | None = None,
        retimes: bool = True,
    ) -> None:
        """Frames before number `judge_from` only warm the checks up. `measuring` gathers `peaks` and proves nothing."""
        self._retiming, self._drift = Retiming(baseline), DriftWatch(baseline, on_paces)
        self.baseline = baseline = replace(baseline, streams=self._retiming.streams)
        self.traffic = Traffic(baseline)
        self.bus_names = [bus.name for bus in baseline.buses]
        self.trusts_times = True
        self._judge_from, self._retimes = judge_from, retimes
        self._states = [check.start(baseline) for check in CHECKS]
        self._usual = np.zeros((self.traffic.first_stranger + 1, len(REASONS)), np.float32)
        for column, reason in enumerate(REASONS):
            self._usual[:-1, column] = baseline.peaks.get(reason.name, 0)
        self._usual *= 1 + _THIN_SECONDS / max(baseline.seconds, 2)  # a short baseline has not seen the worst
        self._scales = Scales(REASONS, self._usual, slot_count(baseline), MAX_BUSES, measuring)
        self._docket = Docket(REASONS, slot_count(baseline), MAX_BUSES)
        self._rows = np.empty(_STEP_FRAMES, FRAME)
        self._findings = np.empty(len(CHECKS) * room_for_findings(_STEP_FRAMES, baseline), FINDING)
        self._calibration = Calibration(baseline.temperature or USUAL_TEMPERATURE)
        self._witness = witness
        if witness:
            self._evidence = Evidence(baseline, CHECK_REASONS)
            self._witness_scales = Scales(REASONS, self._usual, self.traffic.first_stranger, MAX_BUSES, measuring)
        self._context = DrivingContext(baseline)
        self._sweeps: deque[tuple[float, float]] = deque(maxlen=_REMEMBERED_SWEEPS)

    def feed(self, frames: Frames, bus_map: Array = _SAME_BUSES) -> Progress:
        """`bus_map` turns the batch's bus numbers into the baseline's."""
        frames = frames.checked()
        self.trusts_times &= frames.timed
        scores, flagged, cases = np.empty(len(frames), np.float32), [], []
        for start in range(0, len(frames), _STEP_FRAMES):
            step = frames[start : start + _STEP_FRAMES] if len(frames) > _STEP_FRAMES else frames
            rows = self.traffic.prepare(step, bus_map, self._rows)
            for part in self._retiming.parts(rows) if self.trusts_times and self._retimes else [slice(0, len(rows))]:
                own, cut = (rows, step) if part.stop - part.start == len(rows) else (rows[part], step[part])
                findings = self._run(own, cut.payload)
                self._context.follow(own, cut)
                flagged += self._settle(findings, own, cut)
            if self.trusts_times:
                self._drift.follow(rows)
            scores[start : start + len(step)] = rows["score"]
            cases += self._docket.close(self.traffic.clocks["now"])
        scores[: max(0, self._judge_from - (self.traffic.count - len(frames)))] = 0
        return self._progress(scores, flagged, cases)

    def finish(self) -> Progress:
        """Decide what was waiting for more frames, and close every incident."""
        rows = np.zeros(MAX_BUSES, FRAME)
        rows["now"], rows["shift"] = self.traffic.clocks["now"], self.traffic.clocks["shift"]
        rows["bus"], rows["number"] = _SAME_BUSES, self.traffic.count
        flagged = self._settle(self._run(rows, None), rows)
        return self._progress(np.zeros(0, np.float32), flagged, self._docket.close())

    def wait(self, quiet: Array) -> Progress:
        """Close what has lapsed, given for how long each bus is known to have carried nothing since its last frame."""
        return self._progress(np.zeros(0, np.float32), [], self._docket.close(self.traffic.clocks["now"] + quiet))

    def note_loss(self, bus: int) -> None:
        """Frames were lost before the next one, so a missing frame or a skipped count proves nothing."""
        self.traffic.clocks["losing"][bus] = True

    def claim_memory(self) -> None:
        """Pages are handed out when they are first written, which would delay the first alerts by milliseconds."""
        for table in (*vars(self._scales).values(), *chain(*self._states)):
            if isinstance(table, np.ndarray) and table.flags.c_contiguous and table.flags.writeable:
                table.reshape(-1).view(np.uint8)[:: mmap.PAGESIZE] |= 0

    def is_powering_down(self, bus: int) -> bool:
        return silence.is_powering_down(self._states[CHECKS.index(silence.CHECK)], self.baseline, bus)

    @property
    def opened(self) -> int:
        """How many incidents have opened so far."""
        return self._docket.opened

    def ongoing(self, newest: int | None = None) -> list[Incident]:
        """The open incidents as they stand, or only so many of the `newest`."""
        cases = list(self._docket.open.values())[-newest if newest else 0 :]
        return [incident_of(case, self.baseline, self.bus_names) for case in cases]

    def novelties(self) -> list[Novelty]:
        return novelties_of(self._scales, self.traffic, self._usual, self._sweeps, self.bus_names)

    def drifts(self) -> list[Drift]:
        return self._drift.drifts(self.traffic, self._scales.subjects["blamed"], self.bus_names)

    def distances(self, bus: int) -> list[float]:
        """How far each of the bus's latest blocks of traffic was from the learned timing."""
        return self._drift.distances(bus)

    def peaks(self) -> dict[str, Array]:
        """By reason, the most evidence that each stream and bus has gathered; above zero if it had any finding."""
        tracks = self._scales.tracks[: self.traffic.first_stranger]
        peaks = np.where(tracks["count"] > 0, np.maximum(tracks["peak"], 1e-6), 0).astype(np.float32)
        return {reason.name: peaks[:, column] for column, reason in enumerate(REASONS)}

    def fingerprints(self) -> Array:
        return playback.remembered(self._states[CHECKS.index(playback.CHECK)])

    def _run(self, rows: Table, payload: Array | None) -> Table:
        count = first_reason = 0
        streams = self.baseline.streams
        for check, state in zip(CHECKS, self._states, strict=True):
            out = self._findings[count:]
            if not self.trusts_times and check not in TIMELESS:
                written = 0
            elif payload is not None:
                written = check.inspect(rows, payload, streams, out, *state)
            else:
                written = check.finish(rows, streams, out, *state) if check.finish else 0
            if written:
                out["reason"][:written] += first_reason
            count, first_reason = count + written, first_reason + len(check.reasons)
        return self._findings[:count]

    def _settle(self, findings: Table, rows: Table, step: Frames | None = None) -> list[Array]:
        if self._judge_from and len(findings):
            about = np.where(findings["frame"] == NO_FRAME, rows["number"][findings["at"]], findings["frame"])
            findings = findings[about >= self._judge_from]
        flagged = []
        for verdicts in (
            self._with_witness(findings, rows, step) if self._witness and step else self._weigh(findings, rows)
        ):
            self._docket.file(verdicts, self._context.at)
            flagged.append(verdicts["frame"][(verdicts["frame"] != NO_FRAME) & ~verdicts["repeat"]])
        return flagged

    def _weigh(self, findings: Table, rows: Table) -> Iterator[Table]:
        for verdicts in self._scales.weigh(findings, rows) if len(findings) else ():
            verdicts["probability"] = self._calibration.probability(log_odds(verdicts["score"]))
            yield verdicts

    def _with_witness(self, findings: Table, rows: Table, step: Frames) -> list[Table]:
        """The witness needs the checks' scores. Merging by frame keeps the order the same for any batching."""
        assert self._witness
        parts = [verdicts.copy() for verdicts in self._weigh(findings, rows)]
        testimony = self._witness.testify(rows, step, self._evidence.of(rows, findings, self.trusts_times))
        if len(testimony):
            # While new cycles are being found, the evidence is off for good reason.
            is_settled = rows["now"][testimony["at"]] > self._retiming.changed_at + _RETIMING
            testimony = testimony[is_settled & ~is_about_novelty(testimony, self.baseline.streams)]
        testimony["reason"] += len(CHECK_REASONS)
        testimony["subject"] = len(self.baseline.streams) + testimony["bus"]
        for verdicts in self._witness_scales.weigh(testimony, rows) if len(testimony) else ():
            verdicts["probability"] = verdicts["observed"] / PARTS
            parts.append(verdicts.copy())
        if len(parts) > 1:
            merged = np.concatenate(parts, dtype=VERDICT)
            return [merged[np.argsort(merged["decided_at_frame"], kind="stable")]]
        return parts

    def _progress(self, scores: Array, flagged: list[Array], cases: list[Case]) -> Progress:
        incidents = [incident_of(case, self.baseline, self.bus_names) for case in cases]
        self._sweeps += [(found.start, found.end) for found in incidents if found.kind.endswith(("flood", "fuzzing"))]
        return Progress(scores, np.concatenate([np.zeros(0, np.int64), *flagged]), incidents)
