"""Train GTT-RGF: first its teachers, then the rest, leaning on the views that find the gravest threats."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import softmax

from axlewatch.core.compiled import Array
from axlewatch.core.statistics import frame_scores
from axlewatch.nets.training import Batches, Schedule, fit, tensors


def emphasis(flagged: Array, classes: Array, contexts: Array, priorities: Array) -> Array:
    """The paper's lambda, [context, view]. `flagged` is [window, view], and `priorities` is [context, class]."""
    merit = np.zeros((len(priorities), flagged.shape[1]))
    for context, family in np.argwhere(priorities > 0):
        own = (contexts == context) & np.isin(classes, (0, family))
        scores = [frame_scores(view[own], classes[own] > 0).f1 for view in flagged.T]
        merit[context] += priorities[context, family] * np.array(scores)
    return np.asarray(0.25 + 0.25 * softmax(merit, axis=1))


def distil(
    network: Any, training: Batches, validation: Batches, priorities: Array, schedule: Schedule, checkpoint: Path | None
) -> list[float]:
    distiller = network.distiller
    if distiller.distils:
        distiller.teaching, distiller.studying = True, False
        fit(network, training, None, replace(schedule, epochs=math.ceil(schedule.epochs / 3)))
        with torch.no_grad():
            parts = [network.teachers(*batch) for batch in tensors(validation, schedule.batch, "cpu")]
        logits, classes, contexts = (torch.cat(columns).numpy() for columns in zip(*parts, strict=True))
        distiller.emphasis[:] = torch.from_numpy(emphasis(logits.argmax(axis=2) > 0, classes, contexts, priorities))
        distiller.teaching, distiller.studying = False, True
    return fit(network, training, validation, schedule, checkpoint)
