"""Results as JSON."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any


def json_lines(results: Iterable[Any]) -> str:
    """One line for each dataclass, with its fields' names."""
    return "".join(json.dumps(asdict(result)) + "\n" for result in results)
