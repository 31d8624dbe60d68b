"""The throughput that the application loses, in rounds that take each profiler and none in turn."""

import random
import statistics
from contextlib import nullcontext
from itertools import pairwise

from bench.cost.profilers import PROFILERS
from bench.cost.scene import Scene

NONE = "none"
SETTLING_SECONDS = 1


def rates_under(scene: Scene, name: str, seconds: float) -> list[float]:
    with nullcontext() if name == NONE else PROFILERS[name](scene):
        scene.drive(SETTLING_SECONDS)
        return scene.drive(seconds)


def measure_slowdown(
    scene: Scene, names: list[str], weights: list[float], rounds: int, seconds: float
) -> dict[str, list[float]]:
    """Each profiler's loss in each round, against that round's turn without one.

    `weights` are the shares of the scene's parts. For NONE it is the loss against the round
    before: pure noise.
    """

    def loss(rates: list[float], base: list[float]) -> float:
        ratios = [rate / usual for rate, usual in zip(rates, base, strict=True)]
        return 1 - statistics.fmean(ratios, weights)

    generator, turns = random.Random(1), [NONE, *names]
    orders = [generator.sample(turns, len(turns)) for _ in range(rounds)]
    results = [{name: rates_under(scene, name, seconds) for name in order} for order in orders]
    losses = {name: [loss(rates[name], rates[NONE]) for rates in results] for name in names}
    return losses | {NONE: [loss(now[NONE], before[NONE]) for before, now in pairwise(results)]}
