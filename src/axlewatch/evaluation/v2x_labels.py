"""The ground truth of V2X data. Only training and evaluation ever read it."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePath

import numpy as np

from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError, NotALogError
from axlewatch.core.packing import members_of
from axlewatch.v2x.formats import veremi
from axlewatch.v2x.formats.options import USUAL_COLUMNS, Columns
from axlewatch.v2x.formats.reader import content_of, logs_in
from axlewatch.v2x.formats.veremi import COLUMN
from axlewatch.v2x.messages import Log

# Where, under the public data's `v2x/`, honest senders have real noise.
HONEST_LOGS = (
    "veremi-ap/*.tar.gz",
    "tampa-thea/*",
    "fhwa-v2xhub/*",
    "wyoming-ode/[br]*",
    "etsi-cam/*cam*",
    "etsi-cam/CAM*",
)
UNKNOWN = -1  # such a message is neither trained on nor scored
_EVENTUAL_STOP, _HAZARD = 16, 23
_ATTACKER = re.compile(r"traceJSON-(\d+)-\d+-A([1-9]\d*)-")


def labelled_logs(path: Path, notices: list[str], columns: Columns = USUAL_COLUMNS) -> Iterator[tuple[Log, Array]]:
    """With each message's type of attack, 0 if it is honest. A field log is taken to be honest throughout."""
    truths, attackers, hazards = _truths(path)
    for log in logs_in(path, notices, columns):
        messages = log.messages
        if log.format == "VeReMiAP":
            yield log, np.isin(messages["id"], hazards.get(log.name, ())) * _HAZARD
        elif log.format != "VeReMi":
            yield log, np.zeros(len(messages), np.int64)
        elif log.run not in truths:
            raise InputError(f"{log.name}: its ground truth is missing; give the whole folder or archive")
        else:
            lines = truths[log.run]
            truth = lines[lines[:, COLUMN["messageID"]].searchsorted(messages["id"]).clip(max=len(lines) - 1)]
            named = [attackers.get((log.run, sender), 0) for sender in truth[:, COLUMN["sender"]].tolist()]
            kind = np.where(np.isnan(truth[:, COLUMN["attackerType"]]), named, truth[:, COLUMN["attackerType"]])
            # VeReMi labels a sender that will stop from its first message, while it still tells the truth.
            truthful = (truth[:, COLUMN["pos"]] == messages["x"]) & (truth[:, COLUMN["pos"] + 1] == messages["y"])
            early = truthful & (kind == _EVENTUAL_STOP) & np.isnan(truth[:, COLUMN["senderPseudo"]])
            unknown = early | (truth[:, COLUMN["messageID"]] != messages["id"]) | ~(abs(kind) < 1000)
            yield log, np.where(unknown, UNKNOWN, kind).astype(np.int64)


def _truths(path: Path) -> tuple[dict[str, Array], dict[tuple[str, float], int], dict[str, Array]]:
    truths, attackers, hazards = {}, {}, {}
    for member in members_of(path, []):
        run = str(PurePath(member.name).parent)
        if named := _ATTACKER.search(member.name):  # the Extension says who attacks only here
            attackers[run, float(named[1])] = int(named[2])
        if veremi.is_truth(member.head):
            lines = veremi.lines_of(content_of(member))
            if len(lines := lines[lines[:, 0] == veremi.TRUTH]):
                truths[run] = lines[np.argsort(lines[:, COLUMN["messageID"]])]
        elif b"exchangedMessageType" in member.head:
            from axlewatch.v2x.formats.table import Cells

            try:
                cells = Cells(content_of(member), ["sender"])
            except NotALogError:
                continue
            hazards[member.name] = cells.numbers("messageid")[cells.numbers("exchangedmessagetype") == 1]
    return truths, attackers, hazards
