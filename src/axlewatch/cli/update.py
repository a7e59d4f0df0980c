from pathlib import Path
from typing import Annotated, Any

import typer

import axlewatch
from axlewatch.cli.console import Model, Seed, exit_with, notices, results
from axlewatch.cli.reading import reads_logs

Output = Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="Where to write the other model.")]


@reads_logs
def update(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG", help="Attack-free, with the new firmware.")],
    model: Model,
    output: Output,
    reading: Any,
    retrain: Annotated[bool, typer.Option("--retrain", help="Train the model's network on these logs.")] = False,
    seed: Seed = 0,
) -> None:
    """Make a model for new firmware, if it proves no worse."""
    from axlewatch.outputs.audit_text import update_text

    result = axlewatch.update(logs, model, output, retrain=retrain, seed=seed, reading=reading)
    notices(result.notices)
    results(update_text(result.model is not None, result.reason, result.ids, list(map(vars, result.gates))))
    exit_with(result.model is None, ())


def rollback(model: Model, output: Output) -> None:
    """Get back the model from before an update."""
    axlewatch.rollback(model, output)
