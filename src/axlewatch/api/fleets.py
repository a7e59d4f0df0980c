"""`fleet keys`, `fleet serve`, `fleet join` and `fleet simulate`"""

import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from axlewatch.api.training import labelled_captures
from axlewatch.api.v2x import Paths, existing_paths
from axlewatch.can.formats.options import EVERYTHING, Reading
from axlewatch.can.storage import load_model
from axlewatch.core.errors import InputError, require_extra, require_positive
from axlewatch.core.files import PathLike, refuse_overwrite
from axlewatch.core.stopping import until
from axlewatch.fleet.keys import Pass, make_keys
from axlewatch.fleet.privacy import Privacy
from axlewatch.pipeline.sources import Sources
from axlewatch.v2x.formats.reader import logs_in

if TYPE_CHECKING:
    from axlewatch.evaluation.fleet_simulation import FleetSimulation
    from axlewatch.fleet.garage import Garage
    from axlewatch.fleet.joining import JoinResult
    from axlewatch.fleet.rounds import Report


@dataclass(frozen=True)
class ServeResult:
    finished: bool
    rounds: list[Report]  # that this call held


def fleet_keys(folder: PathLike, cars: str | Sequence[str] = ()) -> list[Path]:
    """Make a server's keys in `folder` unless they are there, and enrol `cars`. Returns the pass to give to each."""
    return make_keys(Path(folder), [cars] if isinstance(cars, str) else cars)


def fleet_serve(
    keys: PathLike,
    *,
    state: PathLike | None = None,
    detector: str = "cnn",
    pool: bool = False,
    rounds: int = 30,
    steps: int = 8,
    per_round: int = 10,
    min_cars: int = 2,
    round_seconds: float = 120.0,
    defence: str = "trusted",
    host: str = "127.0.0.1",
    port: int = 8752,
    upstream: str | None = None,
    upstream_key: PathLike | None = None,
    seed: int = 0,
    on_round: Callable[[Report], object] = lambda report: None,
    on_notice: Callable[[str], object] = lambda notice: None,
    stop: threading.Event | None = None,
) -> ServeResult:
    """Train one network with the cars enrolled in `keys`, or go on with the training that `state` holds.

    With an `upstream` server it is a region: it trains what that one asks, and passes up one update for all its cars.
    """
    require_positive(per_round=per_round, min_cars=min_cars, round_seconds=round_seconds)
    if (upstream is None) != (upstream_key is None):
        raise InputError("--upstream and --upstream-key go together")
    require_extra("fleet", "torch", "flwr")
    from axlewatch.fleet.courses import course_for
    from axlewatch.fleet.defences import require_defence
    from axlewatch.fleet.flower.node import Uplink
    from axlewatch.fleet.serving import Server

    require_defence(defence)
    place = Path(keys), Path(state) if state else Path(keys, "state"), host, port
    server = Server(*place, defence, per_round, min_cars, round_seconds, until(None, stop), on_notice, on_round)
    if upstream and upstream_key:
        own = Pass.load(Path(upstream_key))
        return ServeResult(server.as_region(lambda: Uplink(upstream, own, float("inf"), on_notice)), server.reports)
    return ServeResult(server.as_centre(course_for(detector, rounds, steps, seed, pool)), server.reports)


def fleet_join(
    logs: Paths,
    model: PathLike | None = None,
    *,
    key: PathLike,
    server: str = "127.0.0.1:8752",
    output: PathLike | None = None,
    clip: float | None = None,
    noise: float = 0.0,
    patience: float = 600.0,
    seed: int = 0,
    reading: Reading = EVERYTHING,
    on_notice: Callable[[str], object] = lambda notice: None,
    stop: threading.Event | None = None,
) -> JoinResult:
    """Train with a fleet on attack-free logs, which never leave, and put the result into `model` or `output`.

    Without a `model` the logs are of V2X, and `output` becomes a model for `v2x scan`.
    """
    privacy, own, paths = Privacy(clip, noise), Pass.load(Path(key)), existing_paths(logs)
    require_positive(patience=patience)
    if not (output := output or model) or not Path(output).resolve().parent.is_dir():
        raise InputError("give the car's model (-m), or for V2X logs a file to write (-o), in a folder that exists")
    sources = Sources(paths, reading)
    refuse_overwrite(output, [key, *sources.files])
    require_extra("fleet", "torch", "flwr", "opacus")
    from axlewatch.fleet.flower.node import Uplink
    from axlewatch.fleet.garage import CanGarage, V2xGarage
    from axlewatch.fleet.joining import take_part
    from axlewatch.pipeline.training.trainer import gather

    garage: Garage
    if model:
        baseline = load_model(model)
        captures, labels, notices = labelled_captures(sources, reading)
        material = cache(partial(gather, baseline, captures, labels, seed))
        material(False)  # so that unfit logs are an error now, and the first round need not wait
        garage = CanGarage(baseline, material, Path(output))
    else:
        notices = []
        garage = V2xGarage(list(chain.from_iterable(logs_in(path, notices) for path in paths)), Path(output), seed)
    for notice in notices:
        on_notice(notice)
    with closing(Uplink(server, own, patience, on_notice)) as uplink:
        return take_part(uplink, garage, Path(key).stem, privacy, until(None, stop), on_notice)


def fleet_simulate(
    logs: Paths = (),
    *,
    detector: str = "cnn",
    pool: bool = False,
    cars: int = 20,
    rounds: int = 30,
    steps: int = 4,
    per_round: int = 10,
    skew: float = 0.5,
    attack: str | None = None,
    malicious: float = 0.4,
    defence: str = "trusted",
    clip: float | None = None,
    noise: float = 0.0,
    seed: int = 0,
    reading: Reading = EVERYTHING,
) -> FleetSimulation:
    """A whole fleet in this process, on attack-free CAN logs, on labelled V2X runs for `mtnn`, or on simulations."""
    require_extra("train", "torch", "sklearn", *["opacus"] * bool(noise))
    from axlewatch.evaluation.fleet_simulation import simulate_on_can, simulate_on_v2x
    from axlewatch.fleet.courses import course_for
    from axlewatch.fleet.scenario import Scenario
    from axlewatch.v2x.model import MTNN

    scenario = Scenario(cars, per_round, skew, defence, attack, malicious, privacy=Privacy(clip, noise))
    course, paths = course_for(detector, rounds, steps, seed, pool), existing_paths(logs)
    return (
        simulate_on_v2x(paths, course, scenario)
        if detector == MTNN
        else simulate_on_can(paths, course, scenario, reading)
    )
