"""Where each published data set, and a user, keeps its labels. Detection never reads them."""

import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from axlewatch.can.frames import Frames
from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError
from axlewatch.core.packing import unpacked_pieces
from axlewatch.core.units import MICROSECOND, SECOND

SIDECAR = ".labels.csv"
_BENIGN = {"", "0", "0.0", "false", "r", "normal", "benign"}
_LABEL_COLUMNS = ("label", "anomaly", "attack", "class", "flag")

# Colorado State's J1939 captures have no labels. Their attack frames have these IDs.
_J1939_ATTACKS = {"dos_": 0x00000000, "tsc1": 0x0C00000B, "request_overload": 0x1CEA00F9, "address_claim": 0x18EEFF00}


def stem_of(path: Path) -> str:
    return re.sub(r"(\.(log|csv|txt|can|trc|asc|blf|mf4|pcap|pcapng|parquet|gz|bz2|xz|zst|zip|tar))+$", "", path.name)


def read_labels(path: Path, frames: Frames, is_text: bool, published: bool = True) -> Array | None:
    """For each frame, whether it is an attack. None for a known attack capture that has no frame labels.

    Only in `published` data does a file's name say anything.
    """
    sidecar = path.with_name(path.name + SIDECAR)
    labelled = sidecar if sidecar.exists() else path if is_text else None
    if labelled and (found := _from_column(labelled, len(frames))) is not None:
        return found
    if (entry := _road_entry(path)) is not None:
        return _from_road_entry(entry, frames) if entry.get("injection_interval") else None
    return _from_j1939_rule(stem_of(path).lower(), frames) if published else np.zeros(len(frames), np.bool_)


def _from_column(path: Path, count: int) -> Array | None:
    text = b"".join(unpacked_pieces(path)).decode("utf-8-sig", errors="replace")
    lines = [line for line in text.splitlines() if line.strip(',;|\t "')]
    header, rows = lines[: max(0, len(lines) - count)], lines[-count:]
    separator = max(",;\t|", key=rows[0].count)
    titles = [[name.strip(' "').lower() for name in line.split(separator)] for line in header]
    names = next((names for names in titles if not set(names).isdisjoint(_LABEL_COLUMNS)), [])
    if column := next((name for name in _LABEL_COLUMNS if name in names), None):
        cells = [row[names.index(column) :][:1] for row in csv.reader(rows, delimiter=separator)]
    elif rows[0].lstrip().startswith("(") and "#" in rows[0]:  # CrySyS: the first word after the frame
        cells = [[word for word in row.split()[3:4] if word not in ("R", "T")] for row in rows]
    elif rows[0].rstrip().endswith((f"{separator}R", f"{separator}T")):  # HCRL
        cells = [row.rsplit(separator, 1)[1:] for row in rows]
    else:
        return None
    labels = np.array(["".join(cell).strip().lower() not in _BENIGN for cell in cells])
    left_over = titles[-1] is not names if column else any(re.match(r'[\s("]*\d+[.,]\d', line) for line in header)
    if len(labels) != count or (left_over and labels.any()):
        raise InputError(f"{path}: its lines do not match the {count:,} frames one to one, so labels would slip")
    return labels if labels.any() or column else None


def _road_entry(path: Path) -> dict[str, Any] | None:
    for metadata in sorted(path.parent.glob("*metadata.json")):
        try:
            entries = dict(_road_entries("", json.loads(metadata.read_text())))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{metadata}: not JSON ({error})") from error
        if stem_of(path) in entries:
            return entries[stem_of(path)]
    return None


def _road_entries(name: str, node: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(node, dict) and "injection_interval" in node:
        yield stem_of(Path(node.get("path", name))), node
    elif isinstance(node, dict):
        for key, child in node.items():
            yield from _road_entries(key, child)


def _from_road_entry(entry: dict[str, Any], frames: Frames) -> Array:
    start, end = (seconds * SECOND for seconds in entry["injection_interval"])
    elapsed = frames.time - frames.time[0]
    attack: Array = (elapsed >= start - MICROSECOND) & (elapsed <= end + MICROSECOND)
    if "X" not in entry["injection_id"]:
        attack &= frames.id == int(entry["injection_id"], 16)
    for byte, digits in enumerate(re.findall("..", entry["injection_data_str"])):
        attack &= digits == "XX" or frames.payload[:, byte] == int(digits, 16)
    return attack


def _from_j1939_rule(stem: str, frames: Frames) -> Array | None:
    if (frames.id > 0x7FF).mean() > 0.4:
        for prefix, can_id in _J1939_ATTACKS.items():
            if stem.startswith(prefix):
                return np.asarray(frames.id == can_id)
        if stem.startswith("fuzz_"):  # each random ID comes once, with all bits set
            _, inverse, counts = np.unique(frames.id, return_inverse=True, return_counts=True)
            return np.asarray((counts[inverse] == 1) & (frames.payload == 0xFF).all(axis=1))
    return None if stem.endswith("_attack") else np.zeros(len(frames), np.bool_)
