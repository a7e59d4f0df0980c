from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import axlewatch
from axlewatch.can.detector import Detector
from axlewatch.can.simulator import simulate
from axlewatch.can.witness import FAMILIES, PARTS
from axlewatch.core.evidence import FINDING
from axlewatch.pipeline.learning import Capture, learn_captures

ACCUSED = 0x2D0


class Accuser:
    """Takes every frame of one ID for an attack."""

    def __init__(self, family):
        self.reason = FAMILIES.index(family)

    def testify(self, rows, frames, evidence):
        at = np.flatnonzero(frames.keys == ACCUSED)
        findings = np.zeros(len(at), FINDING)
        findings["at"], findings["frame"], findings["time"] = at, rows["number"][at], rows["now"][at]
        findings["key"], findings["reason"], findings["weight"], findings["observed"] = ACCUSED, self.reason, 0.5, PARTS
        return findings


@pytest.mark.parametrize(
    ("is_known", "family", "incidents"), [(True, "flood", 1), (False, "flood", 0), (False, "labelled", 1)]
)
def test_a_network_alone_accuses_a_new_id_only_if_labels_taught_it_to(is_known, family, incidents):
    drive = simulate(60, seed=1).frames
    model = learn_captures([Capture("", drive if is_known else drive[drive.keys != ACCUSED])]).model
    network = axlewatch.load_model(Path(__file__).parents[1] / "data/format-1-gtt-rgf.axle").network
    detector = Detector(replace(model, network=network), witness=Accuser(family))
    assert len(detector.feed(drive).incidents + detector.finish().incidents) == incidents
