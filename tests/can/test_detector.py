from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from axlewatch import Detector, Frames, InputError, inject, learn
from axlewatch.can.frames import ERROR
from axlewatch.can.simulator import CONTEXTS, Attack, simulate
from support import copied, during, every, found, merged, scanned, sent, shifted


@pytest.fixture(scope="module")
def eventful():
    """Every family of finding, an FD frame, a second bus, a gap and a step back in time."""
    attacks = [
        Attack("fabrication", 3, 2, 0x1B0, b"\x55" * 8),
        Attack("flood", 12, 0.5),
        Attack("suspension", 14, 7, 0x110),
        Attack("fuzzing", 22, 1, rate=1500),
    ]
    extras = (
        sent(0x88, every(0.01, 8, 8.3), flags=ERROR),
        sent(0x7E0, [6, 30], "021101"),
        sent(0x600, every(0.1, 26, 33), bytes(12)),
        replace(sent(0x55, every(0.03, 0, 35)), buses=("can0", "can1")),
    )
    frames = simulate(60, "motorway", attacks, seed=6).frames
    for style, start in (("freeze", 41), ("playback", 47), ("drift", 53)):
        frames = inject(frames, attack=f"masquerade-{style}", start=start, duration=4, ids=[0x1B0]).frames
    frames = merged(frames, *extras)
    frames.bus[frames.id == 0x55] = 1
    frames.payload[during(frames, 28, 29, [0x1A0]), 0] ^= 1
    frames = frames[~during(frames, 10, 10.4)]
    frames.time[during(frames, 59)] -= 20 * 10**9
    return frames


@pytest.fixture(scope="module")
def named_model(clean, dbc_file):
    return learn(clean, dbc=dbc_file, bitrate=500_000).model


@settings(max_examples=40)
@given(st.data())
def test_any_batching_gives_the_same_result(named_model, eventful, data):
    cuts = data.draw(st.sets(st.integers(1, len(eventful) - 1), max_size=40))
    fine = data.draw(st.integers(1, len(eventful) - 400))
    edges = sorted({0, *cuts, *range(fine, fine + 400, data.draw(st.integers(1, 9))), len(eventful)})
    batches = [eventful[start:stop] for start, stop in pairwise(edges)]
    batches = [replace(b, payload=b.payload[:, :8].copy()) if b.length.max() <= 8 else b for b in batches]
    whole, pieces = scanned(eventful, named_model), scanned(eventful, named_model, batches)
    reasons = {reason for incident in whole[0].incidents for reason in incident.evidence["reasons"]}
    assert {"flood", "fuzzed-ids", "silent", "ecu-reset", "broken-checksum", "playback", "left-partners"} <= reasons
    assert pieces[0] == whole[0]
    assert np.array_equal(pieces[1], whole[1])
    assert np.array_equal(pieces[2], whole[2])


@settings(max_examples=15)
@given(st.floats(0.05, 0.95))
def test_scores_and_detection_times_use_only_the_past(model, eventful, share):
    count = int(share * len(eventful) * 0.9)
    whole, _, scores = scanned(eventful, model)
    part, _, early_scores = scanned(eventful[:count], model)
    assert np.array_equal(early_scores, scores[:count])
    now = eventful.time[count - 1] / 1e9
    early = [{i.detected_at for i in result.incidents if i.detected_at < now - 0.04} for result in (whole, part)]
    assert early[0] == early[1]


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_arbitrary_frames_keep_the_results_in_range(model, drive, seed):
    random, frames = np.random.default_rng(seed), copied(drive[:6000]).widened(64)
    for column, top in (("id", 0x800), ("flags", 64), ("length", 65), ("bus", 3), ("time", 2**61), ("payload", 256)):
        values, rows = getattr(frames, column), random.random(len(frames)) < random.choice([0, 0.01, 0.5])
        values[rows] = random.integers(0, top, values[rows].shape)
    detector = Detector(model)
    steps = [detector.feed(frames), detector.finish()]
    flagged = np.concatenate([step.flagged for step in steps])
    assert len(set(flagged.tolist())) == len(flagged) == sum(i.frames for step in steps for i in step.incidents)
    assert ((flagged >= 0) & (flagged < len(frames))).all()
    assert ((steps[0].scores >= 0) & (steps[0].scores <= 1)).all()


@pytest.mark.parametrize("context", CONTEXTS)
def test_unseen_clean_drives_are_quiet(model, context):
    assert found(simulate(120, context, seed=9).frames, model) == []


@pytest.mark.parametrize(("jump", "notice"), [(3600, "jumps forward"), (-0.03, "backwards"), (-1000, "backwards")])
def test_a_jump_in_time_is_reported_and_later_attacks_keep_the_capture_clock(model, jump, notice):
    frames = simulate(30, attacks=[Attack("flood", 20, 1, rate=1000)], seed=7).frames
    result = scanned(Frames.join([frames[~during(frames, 10)], shifted(frames[during(frames, 10)], jump)]), model)[0]
    assert [(i.kind, round(i.start - jump, 2)) for i in result.incidents] == [("flood", 20)]
    assert any(notice in line for line in result.notices)


def test_separate_attacks_are_separate_incidents(model):
    attacks = [Attack("fabrication", start, 2, can_id) for start, can_id in ((5, 0x1B0), (10, 0x110), (20, 0x1B0))]
    frames = simulate(30, "motorway", attacks, seed=8).frames
    assert [incident[1:] for incident in found(frames, model)] == [("0x1B0",), ("0x110",), ("0x1B0",)]


def test_malformed_frames_never_reach_compiled_code(model, drive):
    with pytest.raises(InputError, match="differ in length"):
        Detector(model).feed(replace(drive, id=drive.id[:5]))
