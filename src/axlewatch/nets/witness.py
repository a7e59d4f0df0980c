"""A stored network's findings, for the detector."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from axlewatch.can.frames import Frames
from axlewatch.can.witness import FAMILIES, PARTS, packed
from axlewatch.core.compiled import Array, Table
from axlewatch.core.evidence import FINDING, NO_FRAME
from axlewatch.core.network import StoredNetwork
from axlewatch.core.units import MILLISECOND
from axlewatch.nets.catalogue import DESIGNS, STRIDE
from axlewatch.nets.digest import SEEN, Digest, links_in, seen_in
from axlewatch.nets.features import feature_rows
from axlewatch.nets.inference import Opinions, Reader

_WINDOWS_TO_PROVE, _TIME_TO_PROVE, _FEWEST_WINDOWS = 6, 250 * MILLISECOND, 2  # whichever comes first
_PROOF_MARGIN = 2.0  # log-odds above the threshold
_SURE = 0.9  # where the checks have no proof, a less likely window counts for nothing


class NetworkWitness:
    def __init__(
        self, network: StoredNetwork, observe: Callable[[int, Array, Array, Opinions], None] | None = None
    ) -> None:
        """`observe` gets every opinion, after its bus and the range of frame numbers that its window spans."""
        Reader(network).try_out()
        self._network, self._observe = network, observe
        self._vocabulary = np.array(network.vocabulary, np.int64)
        self._reasons = np.array([FAMILIES.index(name) for name in network.classes[1:]])
        self._readers: dict[int, Reader] = defaultdict(lambda: Reader(network))
        self._earlier: dict[int, Table] = defaultdict(lambda: np.zeros(0, SEEN))
        self._timed = DESIGNS[network.name].timed
        self._is_bound = network.inputs != "published"
        links = links_in(network.edges, network.vocabulary if self._timed else ())
        self._digests: dict[int, Digest] = defaultdict(lambda: Digest(links))
        self._nothing = np.zeros(0, FINDING)

    def testify(self, rows: Table, frames: Frames, evidence: Array) -> Table:
        buses = np.ascontiguousarray(rows["bus"])
        features, findings = feature_rows(frames, buses, evidence, self._vocabulary), []
        present = set(buses.tobytes())
        for bus in sorted(present):
            own = np.flatnonzero(buses == bus) if len(present) > 1 else slice(None)
            reader, read, new = self._readers[bus], features[own], seen_in(rows[own], evidence[own])
            if self._timed:
                read, new = self._digests[bus].push(read, new)
            seen = self._earlier[bus] = np.concatenate([self._earlier[bus][-reader.windowing.width :], new], dtype=SEEN)
            has_proof = self._is_bound and seen["proof"].any()
            for opinions in reader.read(read):
                if self._observe or has_proof or opinions.logits.argmax(axis=1).any():
                    last = opinions.ends + len(seen) - len(read)
                    windows = seen[last[:, None] + np.arange(1 - reader.windowing.width, 1)]
                    if has_proof:
                        opinions = self._bound_by_proof(opinions, windows["proof"].any(axis=1))
                    findings.append(self._findings(opinions, windows, int(rows["number"][0]), bus))
                    if self._observe:
                        self._observe(bus, windows["first"][:, 0], windows["at"][:, -1] + (not self._timed), opinions)
        return np.concatenate(findings, dtype=FINDING) if findings else self._nothing

    def _bound_by_proof(self, opinions: Opinions, proven: Array) -> Opinions:
        """A network that saw few kinds of proof in training must not overrule one."""
        logits = opinions.logits.copy()
        most = logits[:, 1:].max(axis=1) - self._network.calibration.threshold_at(opinions.loads) - _PROOF_MARGIN
        logits[proven, 0] = np.minimum(logits[:, 0], most)[proven]
        return replace(opinions, logits=logits)

    def _findings(self, opinions: Opinions, windows: Table, first_number: int, bus: int) -> Table:
        calibration, scores = self._network.calibration, opinions.scores
        probability = calibration.probability(scores)
        flagged = calibration.flags(scores, opinions.loads) & (opinions.logits.argmax(axis=1) > 0)
        proven = windows["proof"].any(axis=1)
        flagged &= (probability >= _SURE) | proven
        windows = windows[flagged]
        # A graph points at an ID, and so at all of its frames alike.
        chosen = (opinions.pointers[flagged] + 1e-3 * windows["score"]).argmax(axis=1)
        attended, findings = windows[np.arange(len(windows)), chosen], np.zeros(len(windows), FINDING)
        # Where the checks have proof, they know better which frame is forged.
        findings["frame"] = np.where(proven[flagged], NO_FRAME, attended["number"])
        findings["time"], findings["key"], findings["bus"] = attended["now"], attended["key"], bus
        lasted = windows["now"][:, -1] - windows["now"][:, -self._readers[bus].windowing.stride]
        if opinions.reliabilities is not None:
            lasted, findings["value"] = np.full(len(windows), STRIDE), packed(opinions.reliabilities[flagged])
        findings["weight"] = np.clip(lasted / _TIME_TO_PROVE, 1 / _WINDOWS_TO_PROVE, 1 / _FEWEST_WINDOWS)
        findings["at"] = windows["at"][:, -1] - first_number
        findings["reason"] = self._reasons[opinions.logits[flagged, 1:].argmax(axis=1)]
        findings["observed"] = PARTS * probability[flagged]
        return findings
