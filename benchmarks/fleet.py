"""What the default defence costs for each round, on one core.

python benchmarks/fleet.py
"""

import time

import numpy as np
import torch

from axlewatch.fleet.courses import course_for, learner_for
from axlewatch.fleet.defences.defence import Updates
from axlewatch.fleet.defences.trusted import Trusted
from axlewatch.fleet.trusted_sets import trusted_set
from harness import parser_for, sized

if __name__ == "__main__":
    parser_for(__doc__).parse_args()
    torch.set_num_threads(1)
    for detector in sized(("cnn", "grama", "mtnn"), ("mtnn",)):
        learner = learner_for(course := course_for(detector, 30, 8, 0))
        examples, weights = trusted_set(course), learner.first_weights
        real, times = np.array([learner.update(weights, examples, 0, car) for car in range(10)]), []
        for number, count in enumerate((10, 10, 100, 1000)[: sized(None, 2)]):  # the first warms up
            noise = np.random.default_rng(0).normal(0, real.std(), (count, len(weights))).astype(np.float32)
            deltas = np.resize(real, noise.shape) + noise
            updates = Updates(list(map(str, range(count))), deltas, np.ones(count), weights, (0, number))
            began = time.perf_counter()
            Trusted(learner, examples)(updates, {}).combine()
            times.append(f"{count} updates in {time.perf_counter() - began:.2f} s")
        print(f"{detector}: {', '.join(times[1:])}", flush=True)
