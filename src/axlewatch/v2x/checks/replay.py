"""A message repeats, to the last digit, the position and velocity that was sent before."""

import numpy as np

from axlewatch.core.compiled import Record, Table, helper, scattered
from axlewatch.v2x.checks.check import Check, is_moving

MEMORY = 1 << 14
SEEN = np.dtype([("digest", "i8"), ("sender", "i8"), ("time", "f8")])
_OWN_REPEAT = 2.0  # seconds

CHECK = Check("replay", "repeated, digit for digit, the position and velocity of an earlier message")


@helper
def inspect(message: Record, step: Record, scope: int, seen: Table) -> float:
    # Simulated cars stop at the very same line, and a parked one repeats itself.
    if not (is_moving(message, step) and abs(message.x) + abs(message.y) < 1e9 and step.speed < 1e6):
        return 0.0
    claim = (int(message.x * 1e6) * 1_000_003 + int(message.y * 1e6)) * 8191 + int(message.vx * 1e4)
    digest = claim * 131 + scope + 1  # an empty entry has 0, and must not match a car that goes north from the origin
    entry = seen[scattered(digest) & len(seen) - 1]
    if entry.digest == digest and (entry.sender != message.sender or message.time - entry.time > _OWN_REPEAT):
        return 2.0
    if entry.digest != digest:
        entry.digest, entry.sender, entry.time = digest, message.sender, message.time
    return 0.0
