"""A baseline in a model file. Tables are stored column by column, so that a later version can add one."""

import hashlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from axlewatch.can.baseline import MAX_COUNTERS, MAX_STREAMS, PACE_GROUPS, STREAM, Baseline, Bus
from axlewatch.can.checksum_forms import FORMS
from axlewatch.can.frames import FD_BYTES, MAX_BUSES
from axlewatch.can.signals.field import MAX_WIDTH, Kind
from axlewatch.can.signals.naming import ROLES
from axlewatch.can.signals.tables import HARDENED, MAX_SIGNALS, MEMBER, PAIR, SIGNAL, SignalTables
from axlewatch.core.compiled import Array, Table
from axlewatch.core.drift import Reference
from axlewatch.core.errors import InputError
from axlewatch.core.files import PathLike, replacing
from axlewatch.core.modelfile import damaged_model, model_bytes, read_model
from axlewatch.core.network import StoredNetwork

_DURATIONS = ("period", "expected_period", "jitter", "margin", "patience", "heartbeat_rest")
_OPTIONAL = ("strictness", "expected_period")  # columns that are zero where a model lacks them


def save_model(baseline: Baseline, path: PathLike) -> None:
    with replacing(Path(path)) as stream:
        stream.write(_packed(baseline))


def model_digest(model: Baseline | PathLike) -> str:
    """SHA-256 of its file, or of the file that it would be saved as."""
    return hashlib.sha256(file_of(model)).hexdigest()


def file_of(model: Baseline | PathLike) -> bytes:
    return _packed(model) if isinstance(model, Baseline) else Path(model).read_bytes()


def _packed(baseline: Baseline) -> bytes:
    signals = baseline.signals
    manifest = {
        "buses": [asdict(bus) for bus in baseline.buses],
        **{name: getattr(baseline, name) for name in ("seconds", "bitrate", "nodes", "context")},
        "signal_names": signals.names,
        "signal_units": signals.units,
    }
    tables = {"streams": baseline.streams, "signals": signals.rows, "pairs": signals.pairs, "members": signals.members}
    arrays = {f"{name}/{column}": table[column] for name, table in tables.items() for column in table.dtype.names}
    arrays |= {f"peaks/{name}": peaks for name, peaks in baseline.peaks.items()}
    arrays |= {"step_costs": baseline.step_costs, "fingerprints": baseline.fingerprints}
    for bus, reference in baseline.paces.items():
        arrays |= reference.arrays(f"paces/{bus}")
    if baseline.previous:
        arrays["previous"] = np.frombuffer(baseline.previous, np.uint8)
    if baseline.network:
        manifest |= {"network": baseline.network.manifest(), "temperature": baseline.temperature}
        arrays |= {f"network/{part}.onnx": getattr(baseline.network, part) for part in ("encoder", "head")}
    return model_bytes({"can": manifest}, arrays)


def load_model(path: PathLike) -> Baseline:
    manifest, arrays = read_model(Path(path))
    if "v2x" in manifest:
        raise InputError(f"{path}: this is a V2X model, for `v2x scan`")
    try:
        baseline = _assemble(manifest["can"], arrays)
        # Compiled code indexes with the model's values unchecked.
        _check_streams(baseline)
        _check_signals(baseline)
    except (KeyError, ValueError, TypeError, OverflowError, AttributeError) as error:
        raise damaged_model(Path(path), error) from error
    return baseline


def _table(arrays: dict[str, Array], name: str, dtype: Any) -> Table:
    count = len(arrays[f"{name}/{dtype.names[0]}"])
    _require(count <= 16 * MAX_SIGNALS and (name != "streams" or 0 < count <= MAX_STREAMS), f"number of {name}")
    table = np.zeros(count, dtype)
    for column in dtype.names:
        if column in _OPTIONAL and f"{name}/{column}" not in arrays:
            continue
        table[column] = arrays[f"{name}/{column}"].astype(dtype[column].base, casting="equiv")
    return table


def _assemble(manifest: dict[str, Any], arrays: dict[str, Array]) -> Baseline:
    names, units, nodes = (tuple(map(str, manifest[key])) for key in ("signal_names", "signal_units", "nodes"))
    rows, pairs, members = (
        _table(arrays, *each) for each in (("signals", SIGNAL), ("pairs", PAIR), ("members", MEMBER))
    )
    network = None
    if "network" in manifest:
        graphs = (arrays[f"network/{part}.onnx"].tobytes() for part in ("encoder", "head"))
        network = StoredNetwork.from_manifest(manifest["network"], *graphs)
        _require(0.01 < (manifest["temperature"] or 1) < 100 and network.name.isprintable(), "calibration")
        _require(all(0 <= owner < MAX_BUSES << 32 for owner in network.vocabulary), "vocabulary")
    paces = {bus: Reference.stored_in(arrays, f"paces/{bus}", PACE_GROUPS + 1) for bus in range(MAX_BUSES)}
    return Baseline(
        paces={bus: reference for bus, reference in paces.items() if reference},
        previous=arrays["previous"].tobytes() if "previous" in arrays else b"",
        buses=tuple(Bus(str(bus["name"]), int(bus["gap_limit"]), bool(bus["j1939"])) for bus in manifest["buses"]),
        streams=_table(arrays, "streams", STREAM),
        step_costs=np.ascontiguousarray(arrays["step_costs"], np.uint8),
        signals=SignalTables(rows, names, units, pairs, members),
        context={str(role): int(index) for role, index in manifest["context"].items()},
        nodes=nodes,
        fingerprints=arrays["fingerprints"].astype(np.int64, casting="equiv").ravel(),
        peaks={name[6:]: array.astype(np.float32) for name, array in arrays.items() if name.startswith("peaks/")},
        seconds=float(manifest["seconds"]),
        bitrate=None if manifest["bitrate"] is None else max(1, int(manifest["bitrate"])),
        network=network,
        temperature=manifest["temperature"] if network else None,
    )


def _check_streams(baseline: Baseline) -> None:
    streams, buses, count = baseline.streams, baseline.buses, len(baseline.streams)
    counting = np.arange(MAX_COUNTERS) < streams["counters"][:, None]
    last_counter_byte = np.maximum(streams["counter_byte"], streams["counter_high_byte"])
    _require(0 < len(buses) <= MAX_BUSES and streams["bus"].max() < len(buses), "buses")
    _require(all(0 < bus.gap_limit < 2**50 for bus in buses), "gap limits")
    _require(len(np.unique(streams[["bus", "key"]])) == count, "repeated IDs")
    _require(baseline.step_costs.shape == (count, 8, 256), "step costs")
    _require(all(peak.shape == (count + MAX_BUSES,) and (peak >= 0).all() for peak in baseline.peaks.values()), "peaks")
    _require(streams["length"].max() <= FD_BYTES and streams["counters"].max() <= MAX_COUNTERS, "lengths")
    _require(((last_counter_byte < streams["length"][:, None]) | ~counting).all(), "counter positions")
    _require((streams["expected_period"] <= streams["period"]).all(), "expected cycles")
    _require(((streams["counter_modulus"] > 0) | ~counting).all(), "counter ranges")
    _require(streams["checksum"].max() < len(FORMS), "checksum forms")
    _require(((streams["checksum_byte"] < streams["length"]) | (streams["checksum"] == 0)).all(), "checksums")
    _require((streams["counters"][streams["checksum_keyed"]] > 0).all(), "checksum keys")
    _require(all(0 <= streams[name].min() <= streams[name].max() < 2**50 for name in _DURATIONS), "durations")


def _check_signals(baseline: Baseline) -> None:
    tables = baseline.signals
    rows, pairs, members = tables.rows, tables.pairs, tables.members
    _require(len(tables.names) == len(tables.units) == len(rows) and set(baseline.context) <= set(ROLES), "names")
    _require(all(text.isprintable() for text in (*tables.names, *tables.units, *baseline.nodes)), "names")
    indices = [pairs["signal"], pairs["partner"], members["signal"], list(baseline.context.values())]
    _require(all(((index >= 0) & (index < len(rows))).all() for index in map(np.array, indices)), "relations")
    _require(np.isin(pairs["partner"], pairs["signal"]).all() and np.isfinite(pairs["slope"]).all(), "pairs")
    _require((rows["page"][np.concatenate(indices).astype(np.int64)] < 0).all(), "pages")
    _require(all((np.diff(key) >= 0).all() for key in (rows["stream"], pairs["signal"], members["group"])), "order")
    _require(((rows["stream"] >= 0) & (rows["stream"] < len(baseline.streams))).all(), "signals")
    _require(
        (
            (rows["seen_width"] > 0)
            & (rows["seen_width"] <= rows["width"])
            & (rows["width"] <= MAX_WIDTH)
            & (rows["shift"] < 8)
        ).all(),
        "signal sizes",
    )
    reach = (rows["shift"].astype(np.int64) + rows["width"] - 1) // 8
    last = rows["byte"] + np.where(rows["big_endian"], -reach, reach)
    inside = (last >= 0) & (np.maximum(last, rows["byte"]) < baseline.streams["length"][rows["stream"]])
    _require((inside & (rows["kind"] <= max(Kind)) & (rows["strictness"] <= HARDENED)).all(), "signal positions")


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"impossible {what}")
