"""Ask a language model for advice, through any server that speaks OpenAI's chat protocol."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from axlewatch.core.errors import InputError
from axlewatch.core.posting import post
from axlewatch.core.text import printable
from axlewatch.trust.advice import ATTACKS, Advice, Failure
from axlewatch.trust.bridge import Batch
from axlewatch.trust.rules import DETECTORS, Rules

OLLAMA, API_KEY = "http://127.0.0.1:11434/v1", "AXLEWATCH_LLM_KEY"
_LONGEST_REPLY, _LONGEST_REASON = 1 << 16, 120
_DELTAS = tuple(f"{name}_delta" for name in DETECTORS)
# Servers ignore numeric bounds in a schema, but keep to lists of values.
_FIELDS: dict[str, Any] = {
    "attack": {"enum": ATTACKS},
    "confidence": {"enum": [0.25, 0.5, 0.75, 1]},
    **{name: {"enum": [0, 0.01, 0.02, 0.03, 0.04]} for name in _DELTAS},
    "threshold_delta": {"enum": [-0.03, -0.01, 0, 0.01, 0.02]},
    "reason": {"type": "string", "maxLength": _LONGEST_REASON},
}
_SCHEMA = {"type": "object", "properties": _FIELDS, "required": list(_FIELDS), "additionalProperties": False}
_TASK = (
    "You tune a detector of false vehicle beacons. You get its weights and threshold, and for each feature its mean "
    "among suspect and safe beacons and how well it separates them; 1.5 or more is well. Raise the weights of the "
    f"features that separate, each by 0 to 0.04. Answer with one JSON object with the keys {', '.join(_FIELDS)}."
)


@dataclass(frozen=True)
class LanguageModel:
    url: str
    model: str
    timeout: float = 25.0

    def __post_init__(self) -> None:
        with suppress(ValueError):
            if (url := urlsplit(self.url)).scheme in ("http", "https") and url.hostname and url.port != 0:
                return
        raise InputError("--calibrate takes fisher, ollama, or a server's address such as http://127.0.0.1:8000/v1")

    def __call__(self, batch: Batch, rules: Rules) -> Advice | Failure:
        weights = {name: round(weight, 4) for name, weight in zip(DETECTORS, rules.weights, strict=True)}
        try:  # numbers under our own names, and nothing that a sender wrote
            facts = json.dumps(
                {"weights": weights, "threshold": round(rules.threshold, 4), "features": batch.features},
                allow_nan=False,
            )
        except ValueError:
            return "bad_json"
        request = {
            "model": self.model,
            "messages": [{"role": "system", "content": _TASK}, {"role": "user", "content": facts}],
            "response_format": {"type": "json_schema", "json_schema": {"name": "advice", "schema": _SCHEMA}},
            "temperature": 0,
            "max_tokens": 300,
        }
        url, key = urlsplit(f"{self.url.rstrip('/')}/chat/completions"), os.environ.get(API_KEY, "").strip()
        try:
            status, body = post(
                url, json.dumps(request).encode(), key and f"Bearer {key}", self.timeout, _LONGEST_REPLY
            )
        except OSError:
            return "ollama_unavailable"
        if status != 200:
            return "ollama_unavailable"
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return advice_in(json.loads(body)["choices"][0]["message"]["content"])
        return "ollama_bad_json"


def advice_in(text: str) -> Advice:
    """From the outermost braces, or else field by field. Raises ValueError or KeyError unless all is there and sane."""
    try:
        fields = json.loads(text[text.find("{") : text.rfind("}") + 1])
    except ValueError:
        found = re.findall(rf'"?\b({"|".join(_FIELDS)})"?\s?[:=]\s?("[^"]{{0,500}}"|[-+.\w]{{1,30}})', text)
        fields = {name: json.loads(value) for name, value in found}
    confidence, *deltas, threshold = numbers = [fields[name] for name in ("confidence", *_DELTAS, "threshold_delta")]
    if fields["attack"] not in ATTACKS or not all(type(each) in (int, float) and abs(each) <= 1 for each in numbers):
        raise ValueError("no calibrator could mean this")
    reason = printable(str(fields.get("reason", ""))[:_LONGEST_REASON])
    return Advice(fields["attack"], confidence, tuple(deltas), threshold, reason)
