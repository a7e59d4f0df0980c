"""The checks, one a file. docs/detection.md describes each under its name."""

from axlewatch.can.checks import (
    address_claim,
    bus_errors,
    checksum,
    clock_skew,
    counter,
    diagnostics,
    flood,
    freeze,
    fuzzing,
    heartbeat,
    j1939_commands,
    j1939_transport,
    jump,
    length,
    new_bits,
    new_ids,
    partners,
    pinned,
    playback,
    silence,
    states,
    surplus,
    upheaval,
)
from axlewatch.can.witness import WITNESS_REASONS

# In the order they run: a check may read the marks that earlier ones set on a frame.
CHECKS = tuple(
    module.CHECK
    for module in (
        *(length, checksum, surplus, upheaval, counter, new_bits, silence),
        *(partners, jump, pinned, freeze, heartbeat, states, playback, clock_skew),
        *(diagnostics, j1939_commands, j1939_transport, address_claim, flood, fuzzing, new_ids, bus_errors),
    )
)
# Those that go by content and order alone, for a log without usable times.
TIMELESS = frozenset(
    module.CHECK
    for module in (
        length,
        checksum,
        upheaval,
        counter,
        new_bits,
        diagnostics,
        j1939_commands,
        address_claim,
        fuzzing,
        new_ids,
        bus_errors,
    )
)
CHECK_REASONS = tuple(reason for check in CHECKS for reason in check.reasons)
REASONS = CHECK_REASONS + WITNESS_REASONS
