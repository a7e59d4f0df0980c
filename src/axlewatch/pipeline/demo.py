"""The demo's simulated captures."""

from pathlib import Path

from axlewatch.can.formats.candump_writer import write_candump
from axlewatch.can.simulator import Attack, dbc_text, simulate
from axlewatch.core.files import replacing

CLEAN_SECONDS, SUSPECT_SECONDS = 600, 120
ATTACKS = (
    Attack("fabrication", 20, 8, 0x1B0, bytes.fromhex("5DC05DC05DC05DC0")),
    Attack("flood", 45, 3),
    Attack("fuzzing", 65, 5),
    Attack("suspension", 90, 6, 0x110),
)


def write_captures(directory: Path, seed: int) -> tuple[Path, Path]:
    """A clean drive and another drive under attack, with the car's DBC beside them."""
    clean, suspect = directory / "demo-clean.log", directory / "demo-attacked.log"
    drives = simulate(CLEAN_SECONDS, seed=seed), simulate(SUSPECT_SECONDS, attacks=ATTACKS, seed=seed + 1)
    for path, drive in zip((clean, suspect), drives, strict=True):
        with replacing(path) as stream:
            write_candump(drive.frames, stream)
    with replacing(directory / "demo-car.dbc") as stream:
        stream.write(dbc_text().encode())
    return clean, suspect
