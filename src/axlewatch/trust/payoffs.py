"""Trust credits: what a verdict pays or costs a vehicle, and what it does to its reputation."""

from axlewatch.core.compiled import Record, helper
from axlewatch.trust.game import trust_credit

PROBATION = 15.0  # clean beacons


@helper
def distrust_of(standing: Record) -> float:
    return float(standing.beta / (standing.alpha + standing.beta))


@helper
def reward(standing: Record, score: float, share: float) -> float:
    paid = 0.0 if standing.probation > 0 else share * (1 - score)
    standing.balance += paid
    standing.probation = max(0.0, standing.probation - share)
    standing.safe_wins += share
    standing.alpha += share * 0.5 * (1 - score)
    return paid


@helper
def _charge(standing: Record, fine: float, forfeited_share: float) -> None:
    charge = fine + forfeited_share * max(standing.balance, 0.0)
    standing.balance -= charge
    standing.charged += charge


@helper
def warn(standing: Record, score: float, is_ban: bool, share: float, clawback: bool) -> None:
    forfeited = (0.5 if standing.warnings else 0.75) * clawback
    standing.warnings += share
    _charge(standing, share * (0.5 * score + 0.75 + 0.25 * standing.warnings), share * forfeited)
    standing.beta += share * 3 * (1.0 if is_ban else score) * (1 - trust_credit(standing.safe_wins))
    standing.probation = PROBATION


@helper
def punish(standing: Record, clawback: bool) -> None:
    standing.convictions += 1
    _charge(standing, 4.5 + standing.convictions, 1.0 * clawback)


@helper
def refund(standing: Record) -> None:
    """For a vehicle that was charged for what another did in its name."""
    standing.balance += standing.charged
    standing.charged = standing.warnings = standing.probation = 0.0
    standing.beta = 1.0
