"""Signal strength against claimed distance.

Walls and reflections can take any amount away from free-space propagation, but add little. So the evidence is a
signal that is too strong for its distance, measured against an envelope that is fitted on line to the other senders.
"""

import math

from axlewatch.core.compiled import Record, helper
from axlewatch.v2x.checks.check import Check, at_least_zero

# The envelope is in dBm at one metre. This is 20 mW at 5.9 GHz with a ground reflection; no radio is taken for weaker.
_LOWEST_ENVELOPE = -29.5
_ABOVE_USUAL = 2.0  # dB from the stronger senders' mean to the envelope
_UNCAPPED = 4.0  # dB more where radios are stronger than that, since no law of physics then says where they end
_PROOF, _FORGIVEN, _MOST = 4.5, 0.1, 3.0
_FAR_TOO_WEAK, _NEAREST = 40.0, 5.0

CHECK = Check(
    "signal",
    "came in {surplus:+.0f} dB against the most that its claimed distance of {distance:,.0f} m allows",
    "heard strength spread loudest loud",
)


@helper
def envelope_over(usual: float, senders: int) -> float:
    fitted = usual + _ABOVE_USUAL + 6 / senders
    return fitted + min(at_least_zero(3 * (usual + _ABOVE_USUAL - _LOWEST_ENVELOPE)), _UNCAPPED)


@helper
def inspect(message: Record, track: Record, receiver: Record, step: Record) -> float:
    at_one_metre = message.rssi + 20 * math.log10(
        max(step.distance - 2 * at_least_zero(message.position_error), _NEAREST)
    )
    step.envelope = receiver.envelope if receiver.envelope > _LOWEST_ENVELOPE else _LOWEST_ENVELOPE
    if not (step.distance >= 0 and abs(at_one_metre) < 1e3):
        return float(track.loud / _PROOF) if receiver.envelope == receiver.envelope else 0.0
    step.surplus, track.heard = at_one_metre - step.envelope, track.heard + 1
    share = max(1 / track.heard, 0.05)
    track.spread += share * (abs(at_one_metre - track.strength) * (track.heard > 1) - track.spread)
    track.strength += share * (at_one_metre - track.strength)
    track.loudest = at_one_metre if track.heard == 1 else max(track.loudest, at_one_metre)
    if receiver.envelope != receiver.envelope:  # too few senders yet to know how strong their radios are
        return 0.0
    # A weak signal does not clear a sender that was proved to lie: it may be shadowed.
    gain = max(step.surplus - 0.5, -_FORGIVEN if track.loud >= _PROOF else -0.7, -step.surplus - _FAR_TOO_WEAK)
    track.loud = min(at_least_zero(track.loud + gain), _MOST * _PROOF)
    return float(track.loud / _PROOF)
