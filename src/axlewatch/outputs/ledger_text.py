"""A ledger's entries as lines of a table. The columns have fixed widths, so that a long ledger can stream."""

from axlewatch.core.events import utc_text
from axlewatch.core.ledger.entries import Entry
from axlewatch.core.text import printable

_LINE = "{:>7}  {:20}  {:13}  {:32}  {}"
_SHOWN = ("verdict", "kind", "balance", "reason", "outcome", "trigger", "round", "key")
HEADER = _LINE.format("ENTRY", "WRITTEN", "EVENT", "ABOUT", "NOTE")


def entry_line(entry: Entry) -> str:
    facts = [f"{name} {entry.note[name]}" for name in _SHOWN if entry.note.get(name, "") != ""]
    if isinstance(until := entry.note.get("until"), float) and 0 < until < 2e11:
        facts.append(f"until {_when(until)}")
    return printable(_LINE.format(entry.blk, _when(entry.t), entry.evt, entry.cid or "-", ", ".join(facts)))


def _when(seconds: float) -> str:
    return utc_text(seconds)[:19] + "Z"
