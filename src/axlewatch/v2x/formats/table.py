"""Beacons in CSV: VeReMiAP's, V2X Hub's, and any other through its column names."""

import csv
import re
from dataclasses import replace

import numpy as np
import polars as pl

from axlewatch.core.compiled import Array, Table
from axlewatch.core.errors import InputError, NotALogError
from axlewatch.v2x.formats import bsm, veremi
from axlewatch.v2x.formats.gathering import Gathering
from axlewatch.v2x.formats.options import Columns
from axlewatch.v2x.messages import BSM, GEODETIC, blank, sender_code

_NAMES = {
    "time": "time rcvtime timestamp received",
    "sent": "sent sendtime gentime",
    "sender": "senderpseudo pseudonym sender stationid tempid",
    "receiver": "receiver rsu",
    "id": "messageid msgcnt",
    "lat": "lat latitude",
    "lon": "lon long lng longitude",
    **{axis: f"{axis} {axis}pos pos{axis}" for axis in "xy"},
    **{f"v{axis}": f"v{axis} {axis}spd spd{axis}" for axis in "xy"},
    **{role: role.replace("_", "") for role in ("speed", "heading", "acceleration", "rssi", "position_error")},
    **{role: role.replace("_", "") for role in ("own_x", "own_y", "own_lat", "own_lon")},
}
_V2X_HUB = {"sender": "bsmtmpid", "time": "transtime", "lat": "x", "lon": "y", "acceleration": "instantacceleration"}
_VEREMI_AP = (
    "type",
    "rcvtime",
    "sendtime",
    "",
    "sender",
    "senderpseudo",
    "messageid",
    "rssi",
    "",
    "xpos",
    "ypos",
    "xspd",
    "yspd",
)
_SECONDS = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_METRES_A_SECOND = {"m/s": 1, "km/h": 1 / 3.6, "mph": 0.44704}
_HEAD_LINES, _TENTH_MICRODEGREES, _BOUNDLESS = 20, 1e7, 1e9


def plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


class Cells:
    """A table's text under its header, wherever that is and however it is separated."""

    def __init__(self, data: bytes, sender_names: list[str]) -> None:
        lines = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n", _HEAD_LINES)
        for number, line in enumerate(lines[:_HEAD_LINES], 1):
            text = line[:10_000].decode("utf-8-sig", errors="replace").strip("\0")
            separator = max(",;\t|", key=text.count)
            self.titles = [plain(cell) for cell in next(csv.reader([text], delimiter=separator), [])]
            if len(self.titles) > 2 and set(self.titles) & set(sender_names):
                self.first_line, body = number + 1, b"\n".join(lines[number:])
                schema = {str(place): pl.String for place in range(len(self.titles) + 1)}
                padding = separator.encode() * len(self.titles) + b"\n"  # so that Polars knows the width
                options = {"has_header": False, "separator": separator, "encoding": "utf8-lossy", "schema": schema}
                try:
                    self._table = pl.read_csv(padding + body, truncate_ragged_lines=True, **options)[1:]  # type: ignore[arg-type]
                except pl.exceptions.PolarsError as error:
                    raise InputError(f"a damaged table: {str(error).splitlines()[0][:100]}") from error
                return
        raise NotALogError("not a V2X log of a known format; for a table, name the sender's column with --columns")

    def __len__(self) -> int:
        return len(self._table)

    def text(self, title: str) -> pl.Series:
        return self._table[str(self.titles.index(title))].str.strip_chars().fill_null("")

    def numbers(self, title: str | None) -> Array:
        if not title or title not in self.titles:
            return np.full(len(self), np.nan)
        return (
            self.text(title).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy(writable=True)
        )

    def state(self) -> tuple[Array, Array]:
        """Which rows are empty, and which have more cells than the header."""
        filled = self._table.select(pl.all().str.strip_chars().fill_null("") != "")
        return ~filled.select(pl.any_horizontal(pl.all())).to_series().to_numpy(), filled[:, -1].to_numpy()


def read(data: bytes, into: Gathering, options: Columns) -> tuple[str, Table, list[str]]:
    """The layout's name, the messages, and the receivers if the table names them."""
    if (
        options.time_unit not in _SECONDS
        or options.speed_unit not in _METRES_A_SECOND
        or set(options.roles) - set(_NAMES)
    ):
        units = f"times are in {', '.join(_SECONDS)} and speeds in {', '.join(_METRES_A_SECOND)}"
        raise InputError(f"the roles of columns are {', '.join(_NAMES)}; {units}")
    given = {role: plain(str(title)) for role, title in options.roles.items()}
    cells = Cells(
        data, [given["sender"]] if "sender" in given else [*_NAMES["sender"].split(), _V2X_HUB["sender"], "vehicleid"]
    )
    if missing := set(given.values()) - set(cells.titles):
        raise InputError(f"has no column {min(missing)}; there are {', '.join(cells.titles)}")
    if not given and {"type", "rcvtime", "xpos"} <= set(cells.titles):
        lines = np.full((len(cells), max(veremi.COLUMN.values()) + 2), np.nan)
        lines[:, : len(_VEREMI_AP)] = np.stack([cells.numbers(title) for title in _VEREMI_AP], axis=1)
        lines[cells.state()[0], 0] = 0
        return "VeReMiAP", veremi.messages_in(lines, into, cells.first_line), []
    is_hub = _V2X_HUB["sender"] in cells.titles and not given
    usual = {role: next((n for n in names.split() if n in cells.titles), "") for role, names in _NAMES.items()}
    named = {role: title for role, title in _V2X_HUB.items() if title in cells.titles} if is_hub else given
    titles = {role: title for role, title in usual.items() if title not in given.values()} | named
    if (
        not titles.get("time")
        or not titles.get("sender")
        or not any(titles.get(x) and titles.get(y) for x, y in (("x", "y"), ("lon", "lat")))
    ):
        raise InputError("needs columns for time, sender, and x and y or lat and lon; name them with --columns")
    messages, receivers = _messages(
        cells, titles, into, replace(options, speed_unit="mph") if is_hub else options, is_hub
    )
    return "V2X Hub" if is_hub else "CSV", messages, receivers


def _messages(
    cells: Cells, titles: dict[str, str], into: Gathering, options: Columns, is_hub: bool
) -> tuple[Table, list[str]]:
    value, messages = {role: cells.numbers(titles.get(role)) for role in _NAMES}, blank(len(cells))
    for role in ("time", "sent"):
        value[role] = _seconds(cells, titles.get(role, ""), value[role], _SECONDS[options.time_unit])
    if is_hub:  # it keeps J2735's codes for "unavailable", and only the millisecond of the minute
        for role, unavailable in (("speed", bsm.NO_SPEED), ("heading", 360), ("acceleration", bsm.NO_ACCELERATION)):
            value[role][value[role] == unavailable] = np.nan
        known = np.isfinite(value["time"])
        value["time"][known] = np.unwrap(cells.numbers(titles["time"])[known] / 1000, period=60)
    for role in ("speed", "vx", "vy"):  # turning an infinite speed would make it unknown, and so unchecked
        value[role] = value[role].clip(-_BOUNDLESS, _BOUNDLESS)
    geodetic = bool(titles.get("lat") and titles.get("lon"))
    for prefix in ("", "own_"):
        place = (
            _degrees(value[f"{prefix}lon"], value[f"{prefix}lat"])
            if geodetic
            else (value[f"{prefix}{n}"] for n in "xy")
        )
        messages[f"{prefix}x"], messages[f"{prefix}y"] = place
    with np.errstate(all="ignore"):
        angle = np.radians(np.where(value["speed"] == 0, 0, value["heading"]))
        for name, part in (("vx", np.sin(angle)), ("vy", np.cos(angle))):
            along = value[name] if titles.get(name) else value["speed"] * part
            messages[name] = along * _METRES_A_SECOND[options.speed_unit]
        for name in ("time", "acceleration", "rssi", "position_error"):
            messages[name] = value[name]
    messages["sent"] = np.where(np.isnan(value["sent"]), value["time"], value["sent"])
    messages["id"] = np.where(abs(value["id"]) < 2**53, value["id"], np.arange(len(cells)))
    messages["flags"] = GEODETIC * geodetic | BSM * is_hub
    senders, (empty, ragged) = cells.text(titles["sender"]), cells.state()
    codes = {text: sender_code(text, into.names) for text in senders.unique()}
    messages["sender"] = senders.replace_strict(codes, return_dtype=pl.Int64)
    good = np.isfinite(value["time"]) & (senders != "").to_numpy() & ~ragged
    for role in ("x", "y", "lat", "lon", "vx", "vy", "speed", "heading"):
        if titles.get(role):  # text where a number belongs is not the same as no number
            good &= (
                ~np.isnan(cells.numbers(titles[role]))
                | cells.text(titles[role]).str.contains(r"(?i)^(|nan?|n/a|null)$").to_numpy()
            )
    if len(broken := np.flatnonzero(~good & ~empty)):
        into.leave_out("broken lines", f"line {broken[0] + cells.first_line}", len(broken))
    if not titles.get("receiver"):
        return messages[good], []
    receivers, messages = cells.text(titles["receiver"]).filter(good), messages[good]
    messages["receiver"] = receivers.rank("dense") - 1
    return messages, receivers.unique().sort().to_list()


def _seconds(cells: Cells, title: str, numbers: Array, unit: float) -> Array:
    if not title or np.isfinite(numbers).any():
        if unit == 1 and (numbers > 1e11).any():
            raise InputError(
                f"the times in column {title} are too large for seconds; say what they are with --time-unit"
            )
        return numbers * unit
    try:
        dates = cells.text(title).str.to_datetime(time_unit="us", time_zone="UTC", strict=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"column {title} holds neither numbers nor dates such as 2027-01-31 12:00:00.1") from error
    return np.asarray(dates.dt.epoch("us").to_numpy() / 1e6)


def _degrees(longitude: Array, latitude: Array) -> tuple[Array, Array]:
    scale = _TENTH_MICRODEGREES if (abs(latitude) > 1000).sum() > (abs(latitude) <= 1000).sum() else 1
    known = (abs(latitude) <= 90 * scale) & (abs(longitude) <= 180 * scale) & ((latitude != 0) | (longitude != 0))
    return np.where(known, longitude / scale, np.nan), np.where(known, latitude / scale, np.nan)
