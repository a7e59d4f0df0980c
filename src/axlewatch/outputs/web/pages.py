"""Fill the templates. Every value that goes into one is escaped, and has its VINs taken out."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import PurePath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from axlewatch.can.kinds import KINDS, THREATS
from axlewatch.can.redaction import without_vins
from axlewatch.core.incident import SEVERITIES, Incident, rank_of
from axlewatch.core.text import printable
from axlewatch.core.units import SECOND, counted, is_calendar, spoken
from axlewatch.outputs.siem.common import own_version
from axlewatch.outputs.text import some_ids, testimony_text
from axlewatch.outputs.web.charts import clock_text, evidence_chart, timeline_chart


def _finalize(value: object) -> object:
    return without_vins(printable(value)) if isinstance(value, str) and not isinstance(value, Markup) else value


def _date(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d}, UTC" if is_calendar(seconds) else "the capture's clock"


def _short(file: str) -> str:
    """A report gets passed around, and the rest of a path says more about its author than about the log."""
    return "/".join(PurePath(file).parts[-2:]).lstrip("/")


def gravest_first(incidents: Sequence[Incident]) -> list[Incident]:
    return sorted(incidents, key=lambda incident: (-rank_of(incident.severity), -incident.frames))


def _by_severity(incidents: Sequence[Incident]) -> list[tuple[str, int]]:
    counts = Counter(incident.severity for incident in incidents)
    return [(severity, counts[severity]) for severity in reversed(SEVERITIES) if counts[severity]]


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"clock": clock_text, "counted": counted, "date": _date, "some_ids": some_ids}
    environment.filters |= {"spoken": lambda seconds: spoken(seconds * SECOND), "thousands": "{:,}".format}
    environment.filters |= {"by_severity": _by_severity, "gravest_first": gravest_first, "short": _short}
    environment.filters["testimony"] = testimony_text
    environment.globals |= {"KINDS": KINDS, "THREATS": THREATS, "version": own_version()}
    environment.globals |= {"timeline_chart": timeline_chart, "evidence_chart": evidence_chart}
    return environment


def part(macro: str, *values: Any) -> Markup:
    return Markup(getattr(templates().get_template("parts.html").module, macro)(*values))
