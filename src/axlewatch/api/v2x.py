"""`v2x scan`, `v2x watch`, `v2x train` and `v2x simulate`"""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from axlewatch.core.errors import InputError, require_extra, require_positive
from axlewatch.core.files import PathLike, refuse_clashes, replacing
from axlewatch.core.packing import STANDARD_INPUT, files_in
from axlewatch.core.prefetch import prefetched
from axlewatch.core.stopping import until
from axlewatch.pipeline.v2x.accusations import Misbehaviour
from axlewatch.pipeline.v2x.court import Court, Hearing
from axlewatch.pipeline.v2x.scanning import Observer, V2xResult, scan_logs
from axlewatch.pipeline.v2x.screen import Screen
from axlewatch.trust.options import USUAL_TRUST, Trust
from axlewatch.v2x.formats.options import USUAL_COLUMNS, Columns
from axlewatch.v2x.formats.reader import logs_in
from axlewatch.v2x.messages import Log, blank
from axlewatch.v2x.model import DETECTORS, MTNN, V2xModel

if TYPE_CHECKING:
    from axlewatch.pipeline.v2x.training import V2xTrainResult
    from axlewatch.v2x.simulator.run import Simulation

type Paths = PathLike | Sequence[PathLike]


def v2x_scan(
    paths: Paths,
    model: PathLike | V2xModel | None = None,
    *,
    pool: bool = False,
    messages: PathLike | None = None,
    report: PathLike | None = None,
    etsi_reports: PathLike | None = None,
    ledger: PathLike | None = None,
    trust: Trust = USUAL_TRUST,
    columns: Columns = USUAL_COLUMNS,
) -> V2xResult:
    """Judge each received beacon as it arrived, and convict the senders that misbehave. No model is needed.

    `pool` combines the receivers. `messages`, `report` and `etsi_reports` name files to write. A `ledger` keeps
    each sender's standing from one call to the next.
    """
    given = _paths(paths, model, messages, report, etsi_reports, *_ledger_files(ledger, trust))
    notices = list[str]()
    observers = list[Observer]()
    logs = prefetched(chain.from_iterable(logs_in(path, notices, columns) for path in given), ahead=16)
    with ExitStack() as stack:
        rows, page, lines = (
            path and stack.enter_context(replacing(Path(path))) for path in (messages, report, etsi_reports)
        )
        if rows:
            from axlewatch.outputs.v2x.messages_csv import MessagesCsv

            observers.append(MessagesCsv(rows))
        if page:
            from axlewatch.outputs.v2x.report import Maps

            observers.append(maps := Maps())
        network, court = _loaded(model), stack.enter_context(closing(Court(trust, Path(ledger) if ledger else None)))
        result = scan_logs(logs, network, pool, court, observers)
        result.notices = court.notices + notices + result.notices
        if not result.messages:
            raise InputError(
                "no CAM, BSM or other beacon could be read" + "".join(f" ({each})" for each in notices[:1])
            )
        if page:
            page.write(maps.html(result).encode())
        if lines:
            from axlewatch.outputs.v2x.etsi_reports import report_line

            lines.write("".join(map(report_line, result.misbehaviour)).encode())
    return result


def v2x_watch(
    model: PathLike | V2xModel | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8751,
    pool: bool = False,
    position: tuple[float, float] | None = None,
    duration: float | None = None,
    ledger: PathLike | None = None,
    trust: Trust = USUAL_TRUST,
    on_misbehaviour: Callable[[Misbehaviour], object] = lambda found: None,
    on_notice: Callable[[str], object] = lambda notice: None,
    stop: threading.Event | None = None,
) -> V2xResult:
    """Judge beacons that arrive over UDP, until `stop` is set, `duration` is over, or Ctrl-C.

    `position` is the receiver's latitude and longitude, for beacons that come without it.
    """
    from axlewatch.pipeline.v2x.listening import MAX_RECEIVERS, Listener
    from axlewatch.pipeline.v2x.watching import watch_beacons

    require_positive(duration=duration)
    if position and not (abs(position[0]) <= 90 and abs(position[1]) <= 180):
        raise InputError("--position takes a latitude and a longitude in degrees")
    screen = Screen(_loaded(model), pool, MAX_RECEIVERS)
    with ExitStack() as stack:
        court = stack.enter_context(closing(Court(trust, Path(ledger) if ledger else None)))
        # This loads the compiled code before anything can queue up.
        Hearing(court, Log("", "", blank(0), []), screen).hear(screen.feed(blank(0)))
        listener = stack.enter_context(closing(Listener(host, port, position)))
        for notice in (*court.notices, f"listening on {host} port {listener.port}; signatures are not verified"):
            on_notice(notice)
        return watch_beacons(listener, screen, court, until(duration, stop), on_misbehaviour, on_notice)


def v2x_train(
    paths: Paths,
    output: PathLike | None = None,
    *,
    detector: str = MTNN,
    pool: bool = False,
    epochs: int | None = None,
    seed: int = 0,
    device: str = "auto",
    columns: Columns = USUAL_COLUMNS,
) -> V2xTrainResult:
    """Train a network on runs with ground truth. Logs without any, such as field logs, count as honest."""
    require_positive(epochs=epochs)
    if detector not in DETECTORS:
        raise InputError(f"no V2X network is called {detector!r}; choose from {', '.join(DETECTORS)}")
    given, notices = _paths(paths, None, output), list[str]()
    require_extra("train", "torch")
    from axlewatch.evaluation.v2x_labels import labelled_logs
    from axlewatch.pipeline.v2x.training import SCHEDULE, train_on

    logs = [each for path in given for each in labelled_logs(path, notices, columns)]
    result = train_on(
        logs, detector, pool, replace(SCHEDULE, epochs=epochs or SCHEDULE.epochs, seed=seed, device=device)
    )
    if output is not None:
        result.model.save(output)
    return replace(result, notices=notices + result.notices)


def v2x_simulate(
    output: PathLike,
    *,
    scenario: PathLike | None = None,
    begin: int = 300,
    seconds: int = 100,
    attacks: Sequence[int] = range(1, 20),
    share: float = 0.2,
    receivers: int = 30,
    seed: int = 0,
) -> Simulation:
    """Write a labelled run into the new folder `output`, with traffic from a SUMO `scenario` or on built-in roads."""
    from axlewatch.v2x.simulator.misbehaviour import TYPES
    from axlewatch.v2x.simulator.run import write_run
    from axlewatch.v2x.simulator.traffic import from_sumo, on_built_in_roads

    require_positive(seconds=seconds, receivers=receivers)
    if not (0 <= share < 1 and seconds <= 86_400 and begin >= 0 and all(0 < kind < len(TYPES) for kind in attacks)):
        raise InputError(
            f"attacks are numbered 1 to {len(TYPES) - 1}, their share is below 1, and a run lasts at most a day"
        )
    if Path(output).is_dir() and any(Path(output).iterdir()):
        raise InputError(f"{output}: this folder is not empty, and two runs in one could not be told apart")
    random = np.random.default_rng(seed)
    states = on_built_in_roads(seconds, random) if scenario is None else from_sumo(Path(scenario), begin, seconds, seed)
    return write_run(states, Path(output), attacks, share, receivers, random)


def _paths(paths: Paths, model: PathLike | V2xModel | None, *outputs: PathLike | None) -> list[Path]:
    given = existing_paths(paths)
    if any(outputs):
        refuse_clashes(outputs, [None if isinstance(model, V2xModel) else model, *chain(*map(files_in, given))])
    return given


def existing_paths(paths: Paths) -> list[Path]:
    given = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    for path in given:
        if path != STANDARD_INPUT and not path.exists():
            raise InputError(f"{path}: no such file")
    return given


def _ledger_files(ledger: PathLike | None, trust: Trust) -> list[Path]:
    if not ledger:
        return []
    from axlewatch.core.ledger.writing import files_of

    return files_of(Path(ledger), Path(trust.ledger_key) if trust.ledger_key else None)


def _loaded(model: PathLike | V2xModel | None) -> V2xModel | None:
    return model if isinstance(model, V2xModel | None) else V2xModel.load(model)
