from pathlib import Path
from typing import Annotated

import typer

from axlewatch.cli.console import Seed, announce_compiling, results


def demo(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Keep the captures, model and DBC here.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Simulate a car, learn it, attack it and scan."""
    from axlewatch import api
    from axlewatch.outputs.text import learn_text, scan_text
    from axlewatch.pipeline.demo import ATTACKS

    announce_compiling()
    result = api.demo(output, seed=seed)
    attacks = ", ".join(f"{attack.kind} at {attack.start} s" for attack in ATTACKS)
    results(["1. A simulated car, on a clean drive", "", *learn_text(result.learned), ""])
    results([f"2. Another drive, with simulated attacks: {attacks}", "", *scan_text(result.scanned)])
