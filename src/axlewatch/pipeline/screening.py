"""Keep attacks out of a baseline: find the stretches of a capture that break the laws of the bus."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.detector import Detector
from axlewatch.can.frames import Frames
from axlewatch.core.compiled import Array
from axlewatch.core.incident import Incident
from axlewatch.core.units import MILLISECOND, SECOND

# Findings of a reason that it takes to exclude a stretch. Fewer are a quirk that the car is allowed to keep.
# New IDs, silences and diagnostic services break no law, so users can teach them.
_UNLAWFUL = {
    **dict.fromkeys(("bus-off", "address-conflict", "transport-abuse", "error-burst", "fuzzed-ids"), 1),
    **dict.fromkeys(("flood", "request-flood"), 40),
    **dict.fromkeys(("contradicted-surplus", "repeated-surplus", "random-payloads"), 20),
    **dict.fromkeys(("broken-checksum", "broken-counter", "wrong-length"), 20),
}
_HABIT_TIMES, _HABIT_SHARE = 3, 0.8
_HABIT_KINDS = ("fabrication", "counter", "checksum", "wrong-length")
_BEFORE, _AFTER = 100 * MILLISECOND, 400 * MILLISECOND


def screen(capture: Frames, baseline: Baseline, established: bool) -> tuple[Array, list[Incident]]:
    """Which frames to leave out, and the incidents why.

    Unless the baseline is `established`, it was fitted to this very capture, and what one ID does throughout is taken
    for a habit that the fit missed.
    """
    detector = Detector(baseline)
    steps = [detector.feed(capture), detector.finish()]
    incidents = [incident for step in steps for incident in step.incidents if _is_unlawful(incident)]
    if not established:
        incidents = _without_habits(incidents, capture)
    flagged = np.concatenate([step.flagged for step in steps])
    excluded = np.zeros(len(capture), np.bool_)
    for number, bus in enumerate(baseline.buses):
        times = capture.time[flagged[capture.bus[flagged] == number]]
        inside = np.zeros(len(times), np.bool_)
        for incident in incidents:
            if incident.bus == bus.name:
                inside |= (times / SECOND >= incident.start - 1e-6) & (times / SECOND <= incident.end + 1e-6)
        if inside.any():
            times = np.sort(times[inside])
            next_blamed = np.append(times, 2**62)[np.searchsorted(times, capture.time - _AFTER)]
            excluded |= (capture.bus == number) & (next_blamed <= capture.time + _BEFORE)
    return excluded, sorted(incidents, key=lambda incident: incident.start)


def _is_unlawful(incident: Incident) -> bool:
    found = incident.evidence["reasons"]
    return (incident.kind == "flood" and incident.frames >= _UNLAWFUL["flood"]) or any(
        found.get(reason, 0) >= enough for reason, enough in _UNLAWFUL.items()
    )


def _without_habits(incidents: Sequence[Incident], capture: Frames) -> list[Incident]:
    times = Counter(incident.ids for incident in incidents)
    span = float(np.ptp(capture.time)) / SECOND if len(capture) else 0

    def is_habit(incident: Incident) -> bool:
        # A second sender that comes and goes is an attack, however often it comes.
        contradicted = 2 * incident.evidence["reasons"].get("contradicted-surplus", 0) > incident.frames
        recurs = times[incident.ids] >= _HABIT_TIMES and not contradicted
        return incident.kind in _HABIT_KINDS and (recurs or incident.end - incident.start >= _HABIT_SHARE * span)

    return [incident for incident in incidents if not is_habit(incident)]
