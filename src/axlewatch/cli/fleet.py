import json
import threading
from pathlib import Path
from typing import Annotated, Any

import typer

import axlewatch
from axlewatch.cli.console import Seed, announce_compiling, notices, results, set_on_signals
from axlewatch.cli.evaluate import AsJson
from axlewatch.cli.reading import reads_logs
from axlewatch.cli.v2x import Host, Pool, Port

fleet = typer.Typer(
    help="Train one network together, without sharing traffic.", no_args_is_help=True, rich_markup_mode=None
)

Keys = Annotated[Path, typer.Argument(metavar="DIR", help="The server's folder of keys.")]
Detector = Annotated[
    str, typer.Option(metavar="NAME", help="cnn, lstm, cnn-bilstm, cnn-bigru, grama, gtt-rgf; for V2X, mtnn.")
]
Rounds = Annotated[int, typer.Option(metavar="N", help="How many to hold.")]
Steps = Annotated[int, typer.Option(metavar="N", help="Of training, for each car in each round.")]
PerRound = Annotated[int, typer.Option(metavar="N", help="How many cars each round asks.")]
Defence = Annotated[
    str,
    typer.Option(
        metavar="NAME", help="trusted, fedavg, median, trimmed-mean, clipping, multi-krum, flame, grama, pca."
    ),
]
Clip = Annotated[float | None, typer.Option(metavar="NORM", help="The most that one update may hold.")]
Noise = Annotated[float, typer.Option(metavar="X", help="For differential privacy, in units of --clip.")]


def _notice(line: str) -> None:
    notices([line])


@fleet.command()
def keys(folder: Keys, cars: Annotated[list[str], typer.Argument(metavar="CAR", help="Names to enrol.")]) -> None:
    """Make the server's keys, and a pass for each car."""
    results(map(str, axlewatch.fleet_keys(folder, cars)))
    notices(["Move each pass to its car. It is secret, and the server does not need it."])


@fleet.command()
def serve(
    folder: Keys,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For progress and ledger; by default DIR/state.")
    ] = None,
    detector: Detector = "cnn",
    pool: Pool = False,
    rounds: Rounds = 30,
    steps: Steps = 8,
    per_round: PerRound = 10,
    min_cars: Annotated[int, typer.Option(metavar="N", help="Begin once so many have joined.")] = 2,
    round_seconds: Annotated[float, typer.Option(metavar="N", help="How long a round waits for a car.")] = 120,
    defence: Defence = "trusted",
    host: Host = "127.0.0.1",
    port: Port = 8752,
    upstream: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Be a region under this server.")] = None,
    upstream_key: Annotated[Path | None, typer.Option(metavar="PEM", help="The region's pass to it.")] = None,
    seed: Seed = 0,
) -> None:
    """Hold the rounds. Started again, it goes on where it was."""
    options: dict[str, Any] = {name: value for name, value in locals().items() if name != "folder"}
    set_on_signals(stop := threading.Event())
    from axlewatch.outputs.fleet_text import round_line

    announce_compiling()
    result = axlewatch.fleet_serve(
        folder, on_round=lambda report: print(round_line(report), flush=True), on_notice=_notice, stop=stop, **options
    )
    notices(["Finished." if result.finished else "Stopped; the same command goes on from here."])


@fleet.command()
@reads_logs
def join(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG", help="Attack-free, of CAN or of V2X.")],
    key: Annotated[Path, typer.Option(metavar="PEM", help="This car's pass, from `fleet keys`.")],
    reading: Any,
    server: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where the server listens.")] = "127.0.0.1:8752",
    model: Annotated[
        Path | None, typer.Option("--model", "-m", metavar="MODEL", help="The car's; none for V2X.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="MODEL", help="Write the result here.")
    ] = None,
    clip: Clip = None,
    noise: Noise = 0,
    patience: Annotated[float, typer.Option(metavar="SECONDS", help="How long to wait for a lost server.")] = 600,
    seed: Seed = 0,
) -> None:
    """Train with a fleet, and keep its network. Only updates are sent."""
    options: dict[str, Any] = dict(locals())
    set_on_signals(stop := threading.Event())
    from axlewatch.outputs.fleet_text import joined_text

    results(joined_text(axlewatch.fleet_join(on_notice=_notice, stop=stop, **options)))


@fleet.command()
@reads_logs
def simulate(
    reading: Any,
    logs: Annotated[list[Path] | None, typer.Argument(metavar="LOG", help="One for each vehicle, or V2X runs.")] = None,
    detector: Detector = "cnn",
    pool: Pool = False,
    cars: Annotated[int, typer.Option(metavar="N", help="To deal the CAN traffic to.")] = 20,
    rounds: Rounds = 30,
    steps: Steps = 4,
    per_round: PerRound = 10,
    skew: Annotated[float, typer.Option(metavar="ALPHA", help="Dirichlet's; the lower, the more cars differ.")] = 0.5,
    attack: Annotated[
        str | None, typer.Option(metavar="NAME", help="label-flip, targeted-flip, magnitude, alie or adaptive.")
    ] = None,
    malicious: Annotated[float, typer.Option(metavar="X", help="The share of the cars that attack.")] = 0.4,
    defence: Defence = "trusted",
    clip: Clip = None,
    noise: Noise = 0,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Run a whole fleet here, some of it hacked."""
    options: dict[str, Any] = {name: value for name, value in locals().items() if name not in ("logs", "as_json")}
    from dataclasses import asdict

    from axlewatch.outputs.fleet_text import simulated_text

    result = axlewatch.fleet_simulate(logs or (), **options)
    notices(result.notices)
    results([json.dumps(asdict(result))] if as_json else simulated_text(result))
