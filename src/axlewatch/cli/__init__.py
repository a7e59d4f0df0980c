"""The command line. Commands import the API only when they run, which keeps `--help` quick."""

import gc
import os
import sys
import traceback
from typing import Annotated

import typer

from axlewatch.cli import (
    audit,
    convert,
    demo,
    evaluate,
    explore,
    fleet,
    inject,
    inspect,
    learn,
    ledger,
    scan,
    train,
    update,
    v2x,
    watch,
)
from axlewatch.cli.console import ERROR
from axlewatch.core.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    demo.demo,
    inspect.inspect,
    learn.learn,
    train.train,
    scan.scan,
    watch.watch,
    audit.audit,
    update.update,
    update.rollback,
    convert.convert,
    inject.inject,
    explore.explore,
):
    app.command()(command)
app.add_typer(v2x.v2x, name="v2x")
app.add_typer(fleet.fleet, name="fleet")
app.add_typer(ledger.ledger, name="ledger")
app.add_typer(evaluate.evaluate, name="evaluate")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"axlewatch {version('axlewatch')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Learn a car's CAN traffic from attack-free captures, then find and explain attacks.

    Exit status: 0 nothing found, 1 incidents, 2 error.
    """


def main() -> None:
    # Importing Numba makes a million objects that live until exit; collecting among them costs a fifth of a scan.
    gc.set_threshold(500_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin while we start
    try:
        app()
    except InputError as error:
        print(f"axlewatch: error: {' '.join(str(error).splitlines())}", file=sys.stderr)
        sys.exit(ERROR)
    except Exception:  # Python's own status for this is 1, which scripts would read as "incidents found"
        traceback.print_exc()
        sys.exit(ERROR)
    finally:
        if "torch" not in sys.modules:  # its Triton would print what it takes for leaks
            gc.freeze()
