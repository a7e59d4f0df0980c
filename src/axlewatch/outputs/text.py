"""Results as plain text, for terminals and pipes alike."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from axlewatch.core.events import Event, utc_text
from axlewatch.core.incident import Incident, Novelty
from axlewatch.core.text import printable, table
from axlewatch.core.units import SECOND, counted, spoken
from axlewatch.pipeline.inspecting import BusSummary, Inspection, SignalSummary
from axlewatch.pipeline.learning import LearnResult
from axlewatch.pipeline.scanning import ScanResult

if TYPE_CHECKING:
    from axlewatch.pipeline.training.trainer import TrainResult

_SHOWN_IDS = 3
_SHOWN_NOVELTIES = 30
_FIGURES = {
    "EPISODES": ("episodes", 1, "d"),
    "FOUND": ("episode_recall", 1, ".2f"),
    "DETECT MS": ("time_to_detect", 1000, ".0f"),
    **{name.upper().replace("_", "-"): (name, 1, ".3f") for name in ("precision", "recall", "f1", "auroc", "pr_auc")},
    "FALSE": ("false_incidents", 1, "d"),
    "CLEAN MIN": ("clean_minutes", 1, ".1f"),
    "PER HOUR": ("false_per_hour", 1, ".1f"),
    "95% BOUND": ("false_per_hour_bound", 1, ".0f"),
    "IN ALARM": ("alarm_share", 1, ".1%"),
}


def verdict(result: ScanResult) -> str:
    found = counted(len(result.incidents), "incident") if result.incidents else "No incidents"
    novelties = f"{len(result.novelties):,} novelt{'y' if len(result.novelties) == 1 else 'ies'}"
    line = f"{found} and {novelties} in {counted(result.frames, 'frame')} ({spoken(result.seconds * SECOND)})."
    line += f" Rules suppressed {len(result.suppressed):,} more." * bool(result.suppressed)
    return line + f" {counted(len(result.failures), 'log')} could not be scanned." * bool(result.failures)


def watch_verdict(counts: Mapping[str, int], seconds: float) -> str:
    found = counted(counts["incidents"], "incident") if counts["incidents"] else "No incidents"
    line = f"{found} in {counted(counts['frames'], 'frame')} ({spoken(seconds * SECOND)}); {counts['lost']:,} lost"
    line += f", {counts['late']:,} read too late to time" * bool(counts["late"])
    return line + "." + f" Rules suppressed {counts['suppressed']:,} more." * bool(counts["suppressed"])


def event_line(event: Event) -> str:
    about, start = event.about, f"{utc_text(event.sent)[:23]}Z  {event.event:6}  {event.about.severity:8}"
    if not isinstance(about, Incident):
        return printable(f"{start}  {about.message}")
    what = f"{about.bus}  {about.kind}  {some_ids(about.ids)}  {about.explanation}{_context(about)}"
    return printable(f"{start}  {about.id[:8]}  {what}; advice: {about.advice['action']}")


def scan_text(result: ScanResult, name_files: bool = False) -> list[str]:
    lines = [verdict(result)]
    if result.incidents:
        lines += ["", "Incidents", *_incident_table(result.incidents, name_files)]
    if result.novelties:
        lines += ["", *novelties_text(result.novelties, name_files)]
    return lines


def novelties_text(novelties: Sequence[Novelty], name_files: bool) -> list[str]:
    shown = novelties[:_SHOWN_NOVELTIES]
    rows = [(*_file(n, name_files), f"{n.start:.3f}", n.bus, n.kind, some_ids(n.ids), n.explanation) for n in shown]
    lines = ["Novelties (new, but not hostile; `axlewatch learn --extend` accepts them)"]
    lines += table((*["FILE"] * name_files, "START", "BUS", "KIND", "IDS", "WHAT"), rows)
    if len(novelties) > len(shown):
        lines.append(f"and {len(novelties) - len(shown):,} more; --novelties FILE writes them all")
    return lines


def learn_text(result: LearnResult) -> list[str]:
    model, has = result.model, result.coverage
    buses = ", ".join(bus.name + " (J1939)" * bus.j1939 for bus in model.buses)
    lines = [
        f"Learned {counted(has.ids, 'ID')} on {buses} from {counted(result.frames, 'frame')}; "
        f"the model has seen {spoken(model.seconds * SECOND)} of traffic.",
        f"  rhythm     {has.cyclic} cyclic, {has.event_driven} event-driven, "
        f"{has.dialogue} diagnostic or management, {has.rare} too rare to tell",
        f"  silence    watched on {has.watched_for_silence}",
        f"  counters   on {has.counters}",
        f"  checksums  on {has.checksums}, of which {has.unproven_checksums} still to be proved",
        f"  signals    {has.physical_signals} physical, of which {has.bounded_signals} bounded in step, "
        f"{has.partnered_signals} with partners; {has.grouped_signals} flags or enums in groups",
        f"  ECUs       {has.ecus} told apart",
        f"  context    {', '.join(model.context) or 'unknown (name signals with --dbc or --context)'}",
        f"  opaque     {has.opaque} with encrypted or authenticated bytes",
    ]
    if result.excluded:
        lines += ["", "Excluded, because these stretches break the laws of the bus (--keep-all learns them)"]
        lines += _incident_table(result.excluded, name_files=True)
    for title, notes in (("Accepted as normal", result.tolerated), ("To learn more", result.advice)):
        if notes:
            lines += ["", title, *(f"  {note}" for note in notes)]
    return lines


def train_text(result: TrainResult) -> list[str]:
    network = result.model.network
    assert network
    size = (
        f"{result.parameters:,} parameters) on {result.windows:,} windows, for {counted(len(result.losses), 'epoch')}"
    )
    threshold = network.calibration.probability(network.calibration.threshold)
    rows = [(family, *(f"{share:.0%}" for share in shares)) for family, shares in result.recall.items()]
    return [
        f"Trained {network.name} ({size}.",
        f"A window is flagged from a probability of {threshold:.3f}. On held-out windows, F1 is {result.f1:.3f} "
        f"and the calibration error {result.calibration_error:.3f}.",
        "",
        *table(("ATTACK", "WINDOWS FOUND", "BY THE CHECKS ALONE"), rows),
    ]


def inspection_text(inspection: Inspection, each_signal: bool) -> list[str]:
    lines = [f"{printable(inspection.file)}: {inspection.format}"]
    for bus in inspection.buses:
        rows = [
            (
                *(row.id, row.ecu, f"{row.frames:,}", ",".join(map(str, row.lengths))),
                row.rhythm if row.period_ms is None else f"{row.period_ms:.2f} ms",
                "" if row.jitter_ms is None else f"{row.jitter_ms:.2f} ms",
                row.checksum,
                ", ".join(
                    f"{n} {kind}" for kind, n in Counter(s.kind for s in row.signals).items() if kind != "constant"
                ),
            )
            for row in bus.ids
        ]
        header = ("ID", "ECU", "FRAMES", "BYTES", "PERIOD", "JITTER", "CHECKSUM", "SIGNALS")
        lines += ["", _bus_line(bus), *table(header, rows)]
        if each_signal:
            signals = [(row.id, *_signal_cells(signal)) for row in bus.ids for signal in row.signals]
            lines += ["", *table(("ID", "SIGNAL", "CLASS", "PLACE", "PAGE", "RANGE", "PARTNERS"), signals)]
    return lines


def _signal_cells(signal: SignalSummary) -> tuple[object, ...]:
    place = f"{signal.start}|{signal.width}@{int(not signal.big_endian)}{'-' if signal.signed else '+'}"
    ends = " to ".join(f"{end:.10g}" for end in dict.fromkeys((signal.low, signal.high)) if end is not None)
    page = "" if signal.page is None else signal.page
    return signal.name, signal.kind, place, page, f"{ends} {signal.unit}" * bool(ends), ", ".join(signal.partners)


def evaluation_text(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    cells = [
        [
            *(printable(row[name]) for name in ("dataset", "attack", "data", "detector")),
            *(
                "-" if row[name] is None else format(row[name] * scale, style)
                for name, scale, style in _FIGURES.values()
            ),
        ]
        for row in rows
    ]
    return table(("DATASET", "ATTACK", "DATA", "DETECTOR", *_FIGURES), cells)


def experiment_text(figures: Mapping[str, Any]) -> list[str]:
    def cell(value: object) -> str:
        return f"{value:.4g}" if isinstance(value, float) else "-" if value is None else str(value)

    lines = [f"{name}: {cell(value)}" for name, value in figures.items() if not isinstance(value, list)]
    for name, rows in figures.items():
        if isinstance(rows, list):
            header = list(dict.fromkeys(column for row in rows for column in row))
            lines += ["", name, *table(header, ([cell(row.get(column)) for column in header] for row in rows))]
    return lines


def _bus_line(bus: BusSummary) -> str:
    parts = [f"{counted(bus.frames, 'frame')} in {spoken(bus.seconds * SECOND)}", counted(bus.distinct_ids, "ID")]
    kinds = (("FD frame", bus.fd_frames), ("remote frame", bus.remote_frames), ("error frame", bus.error_frames))
    parts += [counted(number, kind) for kind, number in kinds if number]
    if bus.load is not None:
        parts.append(f"load {bus.load:.1%} (peak {bus.peak_load:.1%})")
    if bus.distinct_ids > len(bus.ids):
        parts.append(f"the busiest {len(bus.ids):,} IDs are listed")
    return f"{bus.name}{' (J1939)' * bus.j1939}: {', '.join(parts)}"


def _incident_table(incidents: Sequence[Incident], name_files: bool) -> list[str]:
    rows = [
        (
            *_file(i, name_files),
            *(f"{t:.3f}" for t in (i.start, i.end, i.detected_at)),
            i.severity,
            i.bus,
            i.kind,
            some_ids(i.ids),
        )
        for i in incidents
    ]
    header, *lines = table((*["FILE"] * name_files, "START", "END", "DETECTED", "SEVERITY", "BUS", "KIND", "IDS"), rows)
    explained = (
        (line, f"    {incident.explanation}{_context(incident)}", *(f"    {note}" for note in _notes(incident)))
        for line, incident in zip(lines, incidents, strict=True)
    )
    return [header, *(line for pair in explained for line in pair)]


def _notes(incident: Incident) -> Iterator[str]:
    if (seen := incident.evidence.get("network")) and not seen["alone"]:
        yield f"{seen['name']} takes it for {seen['family']}, attending to {' '.join(seen['ids'])}"
    if seen and "reliabilities" in seen:
        yield testimony_text(seen)
    if advice := incident.advice:
        odds = f"probability {incident.probability:.3f}, risk {incident.risk:.2f}"
        yield f"{odds}; advice: {advice['action']}, since {advice['reason']}"


def testimony_text(seen: Mapping[str, Any]) -> str:
    views = ", ".join(f"{view} {share:.2f}" for view, share in seen["reliabilities"].items())
    edges = ", ".join(f"{edge['source']} > {edge['target']}" for edge in seen["graph"][:_SHOWN_IDS])
    return f"operational risk {seen['ors'] or 0:.2f}; reliability of {views}" + f"; threat graph: {edges}" * bool(edges)


def _context(incident: Incident) -> str:
    speed, road = incident.context["speed_kmh"], incident.context["road"]
    return "" if speed is None else f" [{speed:.0f} km/h, {road}]"


def _file(result: Incident | Novelty, shown: bool) -> list[str]:
    return [printable(result.file)] * shown


def some_ids(ids: Sequence[str]) -> str:
    return " ".join(ids[:_SHOWN_IDS]) + (f" +{len(ids) - _SHOWN_IDS:,}" if len(ids) > _SHOWN_IDS else "")
