"""Combine the signals of an old baseline with those fitted to new captures."""

from dataclasses import replace

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.fitting.behaviour import add_landmarks, widen_behaviour
from axlewatch.can.signals.tables import SignalTables
from axlewatch.core.compiled import Array


def merge_signals(old: Baseline, new: Baseline, places: Array) -> tuple[SignalTables, dict[str, int]]:
    """The merged tables and driving context. `places` are the new streams' numbers in the merged baseline."""
    both, first_new = SignalTables.join([old.signals, new.signals]), len(old.signals.rows)
    rows = both.rows
    rows["stream"][first_new:] = places[rows["stream"][first_new:]]
    successor, kept = np.arange(len(rows)), np.ones(len(rows), np.bool_)
    for number, place in enumerate(places.tolist()):
        if place >= len(old.streams):
            continue
        news = [first_new + index for index in new.signals.of_stream(number)]
        if old.streams["length"][place] != new.streams["length"][number]:
            kept[news] = False
            continue
        former = {(s.field, s.page): i for i in old.signals.of_stream(place) for s in [both.signal(i)]}
        kept[list(former.values())] = False
        moved, resting = (old.streams[name][place].view(np.uint8)[None] for name in ("moved", "resting"))
        for index in news:
            signal = both.signal(index)
            if (same := former.get((signal.field, signal.page))) is not None:
                successor[same] = index
                widen_behaviour(rows[index], rows[same])
            elif not signal.field.read(moved).any():
                add_landmarks(rows[index]["rests"], signal.field.read(resting))
    pairs, members = both.pairs, both.members
    for table, name in ((pairs, "signal"), (pairs, "partner"), (members, "signal")):
        table[name] = successor[table[name]]
    # Of a pair that both have, keep the looser. Old groups stand, so new ones must not share a signal with them.
    pairs = pairs[np.argsort(-pairs["tolerance"], kind="stable")]
    pairs = pairs[np.unique(pairs[["signal", "partner"]], return_index=True)[1]]
    newer = np.arange(len(members)) >= len(old.signals.members)
    clashing = members["group"][newer & np.isin(members["signal"], members["signal"][~newer])]
    both = replace(both, pairs=pairs, members=members[~np.isin(members["group"], clashing)])
    order = np.flatnonzero(kept)[np.argsort(rows["stream"][kept], kind="stable")]
    context = {role: successor[index] for role, index in old.context.items()}
    context |= {role: first_new + index for role, index in new.context.items()}
    final = {index: place for place, index in enumerate(order.tolist())}
    return both.selected(order), {role: final[index] for role, index in context.items() if index in final}
