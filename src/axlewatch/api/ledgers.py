"""`ledger show`, `ledger verify` and `ledger reverse`"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from axlewatch.core.errors import InputError
from axlewatch.core.files import PathLike
from axlewatch.core.ledger.entries import CHECKPOINT, Entry
from axlewatch.core.ledger.keys import Key
from axlewatch.core.ledger.reading import Reading, TamperedError, beside

_LONGEST_REASON = 500


@dataclass(frozen=True)
class Verification:
    fault: str | None  # the first one; None if the ledger is intact
    entries: int  # signed ones, before any fault
    public_key: str
    notices: list[str]


def ledger_show(ledger: PathLike, *, sender: str | None = None, key: PathLike | None = None) -> Iterator[Entry]:
    """The signed entries without the checkpoints, or only those about one `sender`, which takes the key to find."""
    path = Path(ledger)
    wanted = None if sender is None else Key(Path(key) if key else beside(path, ".key"))
    cid = wanted and wanted.hidden(sender or "")
    for entry in (reading := Reading(path)):
        if wanted and wanted.public != reading.public_key:
            raise InputError(f"{path}: this ledger has another key")
        if entry.evt != CHECKPOINT and cid in (None, entry.cid):
            yield entry


def ledger_verify(ledger: PathLike, *, checkpoint: PathLike | None = None) -> Verification:
    """Check every hash and signature, and that the ledger reaches its head file and a `checkpoint` kept elsewhere."""
    reading, entries, fault = Reading(Path(ledger), Path(checkpoint) if checkpoint else None), 0, None
    try:
        for _ in reading:
            entries += 1
    except TamperedError as error:
        fault = str(error)
    # A crash stops a write in the middle of a line. Whole lines without a checkpoint were put there, or lost theirs.
    if not fault and (not entries or (reading.unsigned and not reading.is_torn)):
        fault = f"{ledger}: from line {entries + 1} on, no checkpoint signs it"
    notices = [f"{ledger}: a write was interrupted after line {entries}; its rest does not count"] * reading.is_torn
    if not checkpoint:
        notices.append(
            "Only a --checkpoint that was kept elsewhere shows that the ledger was not cut short or replaced."
        )
    return Verification(fault, entries, reading.public_key, notices)


def ledger_reverse(ledger: PathLike, sender: str, *, reason: str = "", key: PathLike | None = None) -> None:
    """Lift the verdict on a sender, by its name or its keyed hash, with a new entry."""
    from axlewatch.trust.register import Register
    from axlewatch.trust.rules import Rules

    if not Path(ledger).exists():
        raise InputError(f"{ledger}: no such file")
    if len(reason) > _LONGEST_REASON:
        raise InputError(f"--reason may have at most {_LONGEST_REASON} characters")
    with closing(Register(Path(ledger), Path(key) if key else None, Rules())) as register:
        register.reverse(sender, reason)
