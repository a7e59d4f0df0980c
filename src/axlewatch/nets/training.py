"""The one training loop: seeded, stopped early, and resumable."""

import hashlib
import math
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError
from axlewatch.core.files import replacing, state_folder
from axlewatch.core.progress import report


class Batches(Protocol):
    def __len__(self) -> int: ...

    def batch(self, chosen: Array, random: np.random.Generator | None = None) -> Sequence[Array]:
        """The arguments of the network's `loss`."""


@dataclass(frozen=True)
class Schedule:
    epochs: int = 4
    batch: int = 4
    rate: float = 0.006
    patience: int = 2
    seed: int = 0
    device: str = "auto"
    anneal: bool = True
    epsilon: float = 1e-8  # Adam's: a smaller gradient is not blown up to a full step


def seeded[Network: nn.Module](seed: int, make: Callable[[], Network]) -> Network:
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return make()


def device_named(name: str) -> torch.device:
    if name == "auto":
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"--device {name}: {str(error).splitlines()[0][:120]}") from error


def tensors(
    batches: Batches, size: int, device: Any, random: np.random.Generator | None = None
) -> Iterator[list[Tensor]]:
    order = random.permutation(len(batches)) if random else np.arange(len(batches))
    for start in range(0, len(order), size):
        yield [torch.as_tensor(array, device=device) for array in batches.batch(order[start : start + size], random)]


def annealed(done: int, total: int) -> float:
    """The share of the rate that is left: all of it for the first half, and then ever less."""
    return min(1.0, 2 * (1 - done / total))


def fit(
    network: Any, training: Batches, validation: Batches | None, schedule: Schedule, checkpoint: Path | None = None
) -> list[float]:
    """Leaves the network at its best epoch and on the CPU, and returns each epoch's validation loss.

    A `checkpoint` is written after each epoch, and training goes on from one that is there, with the same result.
    """
    device = device_named(schedule.device)
    optimiser = torch.optim.Adam(network.to(device).parameters(), schedule.rate, eps=schedule.epsilon, fused=True)
    losses, best = _restore(checkpoint, network, optimiser)
    steps = math.ceil(len(training) / schedule.batch)
    while len(losses) < schedule.epochs and len(losses) - int(np.argmin(losses or [0])) <= schedule.patience:
        epoch, random = len(losses), np.random.default_rng([schedule.seed, len(losses)])
        network.train()
        with torch.random.fork_rng([]):
            torch.manual_seed(int(random.integers(2**62)))
            for step, batch in enumerate(tensors(training, schedule.batch, device, random), epoch * steps):
                report("training", step, schedule.epochs * steps)
                pace = annealed(step, schedule.epochs * steps) if schedule.anneal else 1
                optimiser.param_groups[0]["lr"] = schedule.rate * pace
                optimiser.zero_grad()
                _finite(network.loss(*batch), epoch).backward()
                nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimiser.step()
        losses.append(-epoch if validation is None else mean_loss(network, validation, schedule.batch, epoch))
        if losses[-1] == min(losses):
            best = {name: value.detach().cpu().clone() for name, value in network.state_dict().items()}
        _save(checkpoint, network, optimiser, losses, best)
    network.cpu().eval().load_state_dict(best)
    return losses


@torch.no_grad()
def mean_loss(network: Any, batches: Batches, size: int, epoch: int = 0) -> float:
    device, total = next(network.eval().parameters()).device, 0.0
    for batch in tensors(batches, size, device):
        total += float(_finite(network.loss(*batch), epoch)) * len(batch[0])
    return total / len(batches)


def _finite(loss: Tensor, epoch: int) -> Any:
    if not torch.isfinite(loss):
        raise InputError(f"training diverged: the loss stopped being a number in epoch {epoch + 1}; try a lower rate")
    return loss


def _save(path: Path | None, network: nn.Module, optimiser: Any, losses: list[float], best: dict[str, Tensor]) -> None:
    if path is None:
        return
    groups = {"now": network.state_dict(), "best": best, **optimiser.state_dict()["state"]}
    arrays: dict[str, Any] = {
        f"{group}/{name}": value.cpu().numpy() for group, own in groups.items() for name, value in own.items()
    }
    with suppress(OSError, InputError):  # training does not need it
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with replacing(path) as stream:
            np.savez(stream, losses=losses, **arrays)


def _restore(path: Path | None, network: nn.Module, optimiser: Any) -> tuple[list[float], dict[str, Tensor]]:
    groups: dict[str, dict[str, Tensor]] = {}
    with suppress(OSError, ValueError, KeyError, zipfile.BadZipFile), np.load(path or "") as arrays:
        for key, array in arrays.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = torch.from_numpy(array)
        losses, now, best = groups.pop("losses")[""].tolist(), groups.pop("now"), groups.pop("best")
        network.load_state_dict(now)
        moments = {int(number): own for number, own in groups.items()}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        return losses, best
    return [], {}


@contextmanager
def checkpoint_for(network: object, schedule: Schedule, *data: Array) -> Iterator[Path]:
    """A place that is the same for the same training, and is cleared once that has ended."""
    identity = hashlib.sha256(ascii((network, replace(schedule, device=""))).encode())
    for array in data:
        identity.update(array.data)
    path = state_folder() / "checkpoints" / f"{identity.hexdigest()[:32]}.npz"
    yield path
    with suppress(OSError):
        path.unlink()
