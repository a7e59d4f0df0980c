"""The published experiments, run afresh on the public data. One a file, each with a function `run`."""

from dataclasses import dataclass
from pathlib import Path

from axlewatch.core.errors import InputError

EXPERIMENTS = {
    "grama": "The five networks, on CICIoV2024 and on real attacks.",
    "response": "The response policy, against constant policies and tuned rules.",
    "trust": "The trust layer's two presets, in simulated zones and on recorded logs.",
    "poisoning": "A fleet's defences against hacked cars, on CICIoV2024 and on real drives.",
    "acfl": "Clustered federation on VeReMi, and the bytes that its regions save.",
    "threat-graph": "GTT-RGF, its baselines and its stages, on simulated contexts and on real drives.",
    "v2x": "The V2X checks, MTNN and its baselines, on VeReMi, field logs and simulated attacks.",
}


@dataclass(frozen=True)
class Setup:
    data: Path
    seed: int
    quick: bool  # only the headline figures

    def files(self, pattern: str) -> list[Path]:
        if not (found := sorted(self.data.glob(pattern))):
            raise InputError(f"{self.data}: has no {pattern}; docs/results.md says how the data is laid out")
        return found
