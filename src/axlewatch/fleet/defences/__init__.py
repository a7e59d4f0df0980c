"""The defences, one a file. docs/fleet.md says what each assumes."""

from collections.abc import Callable

from axlewatch.core.errors import InputError
from axlewatch.fleet.defences.autoencoder import autoencoder, principal_components
from axlewatch.fleet.defences.averages import clipping, fedavg, median, trimmed_mean
from axlewatch.fleet.defences.defence import Decision, Defence, Memory, Updates
from axlewatch.fleet.defences.flame import flame
from axlewatch.fleet.defences.krum import multi_krum
from axlewatch.fleet.defences.trusted import Trusted
from axlewatch.fleet.learner import Labelled, Learner

DEFAULT = "trusted"
_FEWEST = 5  # updates among which an outlier can be told
_BY_GEOMETRY: dict[str, Defence] = {
    "median": median,
    "trimmed-mean": trimmed_mean,
    "clipping": clipping,
    "multi-krum": multi_krum,
    "flame": flame,
    "grama": autoencoder,
    "pca": principal_components,
}
DEFENCES = (DEFAULT, "fedavg", *_BY_GEOMETRY)


def require_defence(name: str) -> None:
    if name not in DEFENCES:
        raise InputError(f"no defence is called {name!r}; choose from {', '.join(DEFENCES)}")


def defence_named(name: str, learner: Learner, trusted: Callable[[], Labelled], is_centre: bool = True) -> Defence:
    if name not in _BY_GEOMETRY:
        return Trusted(learner, trusted(), is_centre) if name == DEFAULT else fedavg

    def defend(updates: Updates, memory: Memory) -> Decision:
        return (_BY_GEOMETRY[name] if len(updates.deltas) >= _FEWEST else clipping)(updates, memory)

    return defend
