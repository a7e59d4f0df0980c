"""A trained V2X detector, and its file."""

from dataclasses import dataclass
from pathlib import Path

from axlewatch.core.calibration import Calibration
from axlewatch.core.drift import Reference
from axlewatch.core.errors import InputError
from axlewatch.core.files import PathLike, replacing
from axlewatch.core.modelfile import damaged_model, model_bytes, read_model
from axlewatch.v2x import features

MTNN = "mtnn"
DETECTORS = (MTNN, "gtt-rgf")
_GRAPH = "v2x/mtnn.onnx"  # whichever network it is


@dataclass(frozen=True)
class V2xModel:
    graph: bytes  # ONNX: sequences to a logit for each class; GTT-RGF's also to its views' reliabilities
    classes: tuple[int, ...]  # types of attack as the training data numbers them; the first, 0, is honest
    calibration: Calibration
    pooled: bool  # pooling changes what the features mean
    name: str = MTNN
    reference: Reference | None = None  # the honest messages' features, to measure drift against

    @property
    def has_neighbours(self) -> bool:
        return self.name != MTNN

    def save(self, path: PathLike) -> None:
        manifest = {
            "classes": self.classes,
            "pooled": self.pooled,
            "name": self.name,
            "features": features.VERSION,
            **vars(self.calibration),
        }
        drift = self.reference.arrays("v2x/drift") if self.reference else {}
        with replacing(Path(path)) as stream:
            stream.write(model_bytes({"v2x": manifest}, {_GRAPH: self.graph} | drift))

    @classmethod
    def load(cls, path: PathLike) -> V2xModel:
        manifest, arrays = read_model(Path(path))
        if "v2x" not in manifest:
            raise InputError(f"{path}: this is a car's model, not one that `v2x train` wrote")
        try:
            own = manifest["v2x"]
            if own["features"] != features.VERSION:
                raise InputError(f"{path}: it was trained on another version of the features; train it again")
            if (name := own.get("name", MTNN)) not in DETECTORS:
                raise ValueError("an unknown network")
            facts = tuple(map(int, own["classes"])), Calibration.stored_in(own), bool(own["pooled"]), name
            return cls(
                arrays[_GRAPH].tobytes(), *facts, Reference.stored_in(arrays, "v2x/drift", len(features.FEATURES))
            )
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise damaged_model(Path(path), error) from error
