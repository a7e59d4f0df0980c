"""One simulated drive, as a logger on the bus would record it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from axlewatch.can.arbitration import arbitrate
from axlewatch.can.frames import Frames
from axlewatch.can.simulator.attacks import Attack
from axlewatch.can.simulator.car import MESSAGES
from axlewatch.can.simulator.crowd import Crowd
from axlewatch.can.simulator.driving import drive_signals
from axlewatch.can.simulator.ecus import message_requests
from axlewatch.core.compiled import Array
from axlewatch.core.units import MICROSECOND

BITRATE = 500_000


@dataclass(frozen=True)
class Drive:
    frames: Frames
    attack: Array  # for each frame, whether an attacker sent it


def simulate(
    seconds: float, context: str = "mixed", attacks: Sequence[Attack] = (), seed: int = 0, crowd: Crowd | None = None
) -> Drive:
    random = np.random.default_rng(seed)
    signals = drive_signals(context, seconds, random)
    senders = [message_requests(message, signals, seconds, random) for message in MESSAGES]
    senders += crowd.requests(seconds, random) if crowd else []
    genuine = len(senders)
    for attack in attacks:
        senders = [frames[~attack.silences(frames)] for frames in senders]
    senders += [attack.requests(random) for attack in attacks]
    mailbox = np.repeat(np.arange(len(senders)), [len(frames) for frames in senders])
    everything = Frames.join(senders)
    sent, time = arbitrate(everything, mailbox, BITRATE)
    return Drive(replace(everything[sent], time=time // MICROSECOND * MICROSECOND), mailbox[sent] >= genuine)
