import json
from pathlib import Path
from typing import Annotated, Any

import typer

import axlewatch
from axlewatch.cli.console import Seed, notices, progress_bar, results
from axlewatch.cli.reading import reads_logs
from axlewatch.evaluation.experiments import EXPERIMENTS

evaluate = typer.Typer(help="Measure detectors on labelled data.", no_args_is_help=True, rich_markup_mode=None)


AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


@evaluate.command()
@reads_logs
def detectors(
    datasets: Annotated[
        list[Path], typer.Argument(metavar="DATASET", help="A public data set's folder, or labelled logs.")
    ],
    reading: Any,
    names: Annotated[
        list[str] | None,
        typer.Option(
            "--detector", metavar="NAME", help="axlewatch, rules, isolation-forest, a network or a plug-in; repeatable."
        ),
    ] = None,
    baseline: Annotated[
        list[Path] | None, typer.Option(metavar="LOG", help="Learn from this instead of splitting; repeatable.")
    ] = None,
    inject: Annotated[
        int, typer.Option(min=0, metavar="N", help="Also inject N attacks of each kind into each clean log.")
    ] = 0,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Score detectors per attack, and count their false incidents."""
    from importlib.util import find_spec

    from axlewatch.outputs.jsonl import json_lines
    from axlewatch.outputs.text import evaluation_text

    names = names or ["axlewatch", "rules", *["isolation-forest"] * bool(find_spec("sklearn"))]
    result = axlewatch.evaluate(datasets, names, baseline=baseline or (), inject=inject, seed=seed, reading=reading)
    notices(result.notices)
    results(json_lines([result]).splitlines() if as_json else evaluation_text([vars(row) for row in result.rows]))


def _experiment(
    context: typer.Context,
    data: Annotated[Path, typer.Option(metavar="DIR", help="The public data.")],
    seed: Seed = 0,
    quick: Annotated[bool, typer.Option("--quick", help="Only the headline figures.")] = False,
    as_json: AsJson = False,
) -> None:
    from axlewatch.outputs.text import experiment_text

    with progress_bar():
        figures = axlewatch.evaluate(context.info_name or "", data=data, seed=seed, quick=quick)
    results([json.dumps(figures)] if as_json else experiment_text(figures))


for _name, _purpose in EXPERIMENTS.items():
    evaluate.command(_name, help=_purpose)(_experiment)
