"""Training time, and the latency of the networks on one thread at batch 1, beside eager PyTorch in the same run.

    python benchmarks/networks.py [--log CLEAN.log] [--minutes 15]

The training log is that capture repeated; without --log, a simulated drive.
"""

import gc
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

import axlewatch
from axlewatch.can.simulator import simulate
from axlewatch.nets.architectures.base import Shape
from axlewatch.nets.architectures.grama import GraMa
from axlewatch.nets.catalogue import DESIGNS
from axlewatch.nets.features import network_inputs
from axlewatch.nets.inference import Reader
from axlewatch.pipeline.training.rows import rows_of, vocabulary_of
from axlewatch.response.policy import shipped_policy
from axlewatch.response.situation import Situation
from harness import command, parser_for, show, sized, write_repeated

STEPS, WARM_UP = sized(2000, 110), 100


def latency(what: str, step: Callable[[int], object]) -> float:
    times = []
    for number in range(STEPS):
        began = time.perf_counter()
        step(number)
        times.append(1000 * (time.perf_counter() - began))
    median, tail = np.percentile(times[WARM_UP:], (50, 99))
    print(f"{what:64} {median:.3f} ms, {tail:.3f} ms at 99%", flush=True)
    return median


def measure(frames: axlewatch.Frames, model: axlewatch.Baseline) -> None:
    name, vocabulary = model.network.name, vocabulary_of(model)
    windowing, rows = DESIGNS[name].windowing, rows_of(frames, model, vocabulary)
    parts = [slice(n * windowing.stride, (n + 1) * windowing.stride) for n in range(STEPS)]
    batches = [frames[part] for part in parts]
    reader = Reader(model.network)
    detector = axlewatch.Detector(model)
    policy, situation = shipped_policy(), Situation(0.0, 0.0, 0, 0, 0.9, 0.5, 0.0, 0, 0)

    def decide(number: int) -> None:
        situation.perceive(float(detector.feed(batches[number]).scores[-1]), 0)
        policy(situation)

    alone = latency(f"{name}: a new window, from its rows", lambda number: reader.read(rows[parts[number]]))
    latency(f"{name}: from frames, with checks, evidence, risk and decision", decide)
    if name == "grama":
        network, span = GraMa(Shape("both", len(vocabulary) + 1, 6)).eval(), 288

        def eager(number: int) -> None:
            windows = windowing.cut(rows[parts[number].start :][:span])
            network(1, *map(torch.from_numpy, network_inputs(DESIGNS[name], windows)))

        with torch.inference_mode():
            print(f"{latency('grama: eager PyTorch over the whole sequence', eager) / alone:.1f} times as long")


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--log", type=Path)
    parser.add_argument("--minutes", type=float, default=sized(15, 0.15))
    options = parser.parse_args()
    source = axlewatch.read_frames(options.log) if options.log else simulate(900).frames
    count = round(len(source) * options.minutes * 60e9 / int(source.time[-1] - source.time[0]))
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        log, model = write_repeated(source, count, Path(scratch, "drive.log")), Path(scratch, "car.axle")
        axlewatch.learn(source, model)
        for name in sized(("grama", "cnn-bilstm"), ("grama",)):
            show(
                f"axlewatch train {name}, {count:,} frames",
                *command("train", log, "-m", model, "--detector", name, *sized((), ("--epochs", 1)), runs=1),
            )
            show("axlewatch scan of them, with it", *command("scan", log, "-m", model, runs=1), count)
            gc.collect()
            measure(source[: 60 * STEPS], axlewatch.load_model(model))
