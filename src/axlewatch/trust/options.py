"""What a user can choose about the trust layer."""

from dataclasses import dataclass, replace

from axlewatch.core.errors import InputError
from axlewatch.core.files import PathLike
from axlewatch.trust.advice import Calibrator, by_separability
from axlewatch.trust.rules import Rules, preset_named


@dataclass(frozen=True)
class Trust:
    preset: str = "default"
    conviction_hours: float = 24.0
    calibrate: str | None = None  # fisher, ollama, or the address of an OpenAI-compatible server
    llm_model: str = "llama3:8b"
    ledger_key: PathLike | None = None  # by default beside the ledger

    def rules(self) -> Rules:
        if not 0 < self.conviction_hours <= 1e6:
            raise InputError("--conviction-hours must be more than zero, and at most a million")
        return replace(preset_named(self.preset), conviction_seconds=3600.0 * self.conviction_hours)

    def calibrator(self) -> Calibrator | None:
        if self.calibrate is None:
            return None
        if self.calibrate.lower() == "fisher":
            return by_separability
        from axlewatch.trust.llm import OLLAMA, LanguageModel

        return LanguageModel(OLLAMA if self.calibrate.lower() == "ollama" else self.calibrate, self.llm_model)


USUAL_TRUST = Trust()
