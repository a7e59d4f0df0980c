from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import axlewatch
from axlewatch.cli.console import Seed, notices, results
from axlewatch.cli.reading import reads_logs


@reads_logs
def train(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG", help="Attack-free or labelled captures of the car.")],
    model: Annotated[Path, typer.Option("--model", "-m", metavar="MODEL", help="The model that gets the network.")],
    reading: Any,
    detector: Annotated[
        str, typer.Option(metavar="NAME", help="grama, cnn-bigru, cnn, lstm, cnn-bilstm or gtt-rgf.")
    ] = "grama",
    inputs: Annotated[
        Literal["both", "published", "evidence"], typer.Option(help="Raw frames, the baseline's evidence, or both.")
    ] = "both",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="MODEL", help="Write a copy instead.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(metavar="N", help="At most so many.")] = None,
    rate: Annotated[float | None, typer.Option(metavar="X", help="Adam's learning rate.")] = None,
    seed: Seed = 0,
    device: Annotated[str, typer.Option(metavar="NAME", help="auto, cpu, cuda or another of PyTorch's.")] = "auto",
) -> None:
    """Add a neural detector to a model."""
    from axlewatch.outputs.text import train_text

    result = axlewatch.train(
        logs,
        model,
        detector=detector,
        inputs=inputs,
        output=output,
        epochs=epochs,
        rate=rate,
        seed=seed,
        device=device,
        reading=reading,
    )
    notices(result.notices)
    results(train_text(result))
