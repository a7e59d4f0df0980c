from dataclasses import replace

import pytest

import axlewatch
from axlewatch import InputError
from axlewatch.can.simulator import Attack, simulate
from support import during, every, found, merged, novelties, sent, shifted

POISON = [
    Attack("flood", 20, 5),
    Attack("flood", 5, 40, 0x7, rate=1000),
    Attack("fuzzing", 20, 5),
    Attack("fabrication", 20, 5, 0x1B0, b"\x77" * 8),
]


@pytest.mark.parametrize("extending", [False, True])
@pytest.mark.parametrize("attack", POISON, ids=lambda attack: attack.kind)
def test_an_attack_in_the_baseline_is_excluded_reported_and_still_found(model, attack, extending):
    learned = axlewatch.learn(simulate(60, attacks=[attack], seed=3).frames, extend=model if extending else None)
    [stretch] = learned.excluded
    assert (stretch.kind, round(stretch.start), round(stretch.end - stretch.start)) == (
        attack.kind,
        attack.start,
        attack.seconds,
    )
    assert set(learned.model.streams["key"]) <= set(model.streams["key"])
    assert [kind for kind, *_ in found(simulate(60, attacks=[attack], seed=4).frames, learned.model)] == [attack.kind]


def test_an_attack_that_recurs_in_the_baseline_is_no_habit():
    attacks = [Attack("fabrication", start, 2, 0x1B0, b"\x77" * 8) for start in (10, 20, 30, 40)]
    assert len(axlewatch.learn(simulate(60, attacks=attacks, seed=3).frames).excluded) == 4


def test_keep_all_learns_what_would_be_excluded():
    learned = axlewatch.learn(simulate(30, attacks=POISON[:1]).frames, keep_all=True)
    assert learned.excluded == []
    assert learned.model.stream(0, 0) is not None


def test_extend_accepts_novelties_and_new_ids_and_forgets_nothing(clean, model, drive):
    frames = merged(drive, sent(0x600, every(0.1, 10, 20)), sent(0x7DF, every(1, 5, 30), "02010C"))
    frames.payload[during(frames, 30, ids=[0x510]), 2] = 1
    assert found(frames, model) == [("unknown-id", "0x600")]
    extended = axlewatch.learn(frames, extend=model)
    assert novelties(frames, extended.model) == novelties(clean, extended.model) == set()
    assert "added 0x600, 0x7DF" in extended.tolerated
    assert extended.model.seconds == pytest.approx(220, abs=0.1)


def test_captures_that_name_the_bus_differently_are_one_bus(clean, drive):
    learned = axlewatch.learn([clean, replace(drive, buses=("vcan3",))])
    assert [bus.name for bus in learned.model.buses] == ["can0"]
    assert learned.coverage.ids == 13


def test_a_thin_baseline_says_what_to_record(drive):
    advice = " ".join(axlewatch.learn(drive[~during(drive, 3)]).advice)
    assert "Record 10 minutes" in advice
    assert "too seldom" in advice


def test_what_cannot_be_learned_is_refused(model, drive):
    with pytest.raises(InputError, match="no ID repeats"):
        axlewatch.learn(drive[:6])
    with pytest.raises(InputError, match="too coarse"):
        axlewatch.learn(replace(drive, time=drive.time // 10**9 * 10**9))
    with pytest.raises(InputError, match="nothing attack-free is left"):
        axlewatch.learn(sent(0, every(0.001, 0, 2)))
    with pytest.raises(InputError, match="another car"):
        axlewatch.learn(shifted(replace(drive, id=drive.id + 1), 0), extend=model)
