"""The benchmark's tables."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from importlib import metadata
from importlib.util import find_spec

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import bdlbook as bdl
from bdlbook.experiments.run.provenance import hardware
from benchmarks import contenders
from benchmarks.measure import Task, in_turns, operations, product_speeds, seconds
from benchmarks.workloads import Workload, perceptron, workloads

LIBRARIES = ("torch", "baal", "torch_uncertainty", "torchvision", "transformers")


def row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def header(*names: str) -> str:
    return row(*names) + "\n" + row("-", *["-:"] * (len(names) - 1))


def fresh(predict: contenders.Predict, x: Tensor) -> Task:
    """Alternate between two orders of the inputs, so that no cache outlives a call."""
    orders = itertools.cycle([x, x.flip(0)])
    return lambda: predict(next(orders))


def fastest(work: Workload, settings: dict[str, contenders.Maker]) -> str:
    """The setting that is quickest on one of its own batches, with a fifth of the passes."""
    brief = work._replace(samples=work.samples // 5)

    def per_example(setting: str) -> float:
        batch = work.inputs[: int(setting.split(",")[0])]
        task = fresh(settings[setting](brief), batch)
        times = [seconds(task)]
        while sum(times) < 0.1:
            times.append(seconds(task))
        return min(times) / len(batch)

    return min(settings, key=per_example) if len(settings) > 1 else next(iter(settings))


def prediction(work: Workload, rounds: int, speed: float) -> Iterator[str]:
    x, ours = work.inputs, contenders.ours(work)
    checked = work._replace(samples=max(work.samples, 200))  # so that luck is a sixth of the bound
    reference = contenders.ours(checked)(x[:2])
    tasks, batches = {"bdlbook": fresh(ours, x)}, {"bdlbook": "default"}
    for name, settings in contenders.others(work).items():
        batches[name] = fastest(work, settings)
        make = settings[batches[name]]
        tasks[name] = fresh(make(work), x)
        assert (make(checked)(x[:2]) - reference).abs().mean() < 0.03, f"{name} has another answer"

    costs = in_turns(tasks, rounds, x.device)
    own = costs["bdlbook"].seconds
    yield f"### {work.name}: {len(x):,} input{'s' * (len(x) > 1)}, T = {work.samples:,}\n"
    yield header("method", "batch", "seconds", "bdlbook is faster by", "peak MB")
    for name, cost in costs.items():
        ratio = "" if name == "bdlbook" else f"{cost.seconds / own:.2f}"
        yield row(name, batches[name], f"{cost.seconds:.3g}", ratio, cost.megabytes)
    yield (
        f"\nbdlbook takes the time of {work.samples * own / costs['plain loop'].seconds:.3g} plain "
        f"passes, at {operations(tasks['bdlbook']) / own / speed:.0%} of the fastest product.\n"
    )


def training(device: torch.device, rounds: int) -> Iterator[str]:
    x, y = bdl.data.mnist("train").to(device)

    def plain(model: nn.Module, optimizer: torch.optim.Optimizer, steps: int) -> None:
        epochs = (torch.randperm(len(x), device=device).split(64) for _ in range(steps))
        for rows in itertools.islice(itertools.chain.from_iterable(epochs), steps):
            optimizer.zero_grad()
            F.cross_entropy(model(x[rows]), y[rows]).backward()
            optimizer.step()

    def ours(model: nn.Module, optimizer: torch.optim.Optimizer, steps: int) -> None:
        bdl.train(model, x, y, optimizer, steps=steps, device=device)

    def task(loop: Callable[..., None], start: nn.Module, steps: int) -> None:
        model = copy.deepcopy(start).to(device)
        loop(model, torch.optim.SGD(model.parameters(), 0.01, 0.9, weight_decay=5e-4), steps)

    yield "### Training, on batches of 64 digits\n"
    yield header("network", "steps", "bdlbook, seconds", "plain loop", "bdlbook is faster by")
    small = nn.Sequential(nn.Flatten(), *perceptron(784, 32, 10))
    for name, model, steps in [("lenet-all", bdl.lenet("all"), 50), ("small MLP", small, 1000)]:
        task(ours, model, 2)
        tasks = {loop.__name__: partial(task, loop, model, steps) for loop in (ours, plain)}
        own, loop = (cost.seconds for cost in in_turns(tasks, rounds, device).values())
        yield row(name, f"{steps:,}", f"{own:.3g}", f"{loop:.3g}", f"{loop / own:.2f}")
    yield ""


def scaling(works: list[Workload], rounds: int) -> Iterator[str]:
    yield "### Ten times the work\n"
    yield header("network", "inputs", "T", "classes", "seconds", "times the first", "peak MB")
    device = works[0].inputs.device
    groups = [
        [work._replace(samples=t, inputs=torch.cat([work.inputs] * n)) for n, t in sizes]
        for work, sizes in itertools.product(works, [[(1, 10), (1, 100), (10, 10)]])
    ]
    x = torch.randn(256, 64, device=device)
    groups += [[Workload("MLP", perceptron(64, 64, c).to(device), x, 50) for c in (1000, 10_000)]]
    for group in groups:
        tasks = {str(i): fresh(contenders.ours(work), work.inputs) for i, work in enumerate(group)}
        costs = list(in_turns(tasks, rounds, device).values())
        for work, cost in zip(group, costs, strict=True):
            sizes = len(work.inputs), work.samples, len(list(work.model.parameters())[-1])
            times = f"{cost.seconds:.3g}", f"{cost.seconds / costs[0].seconds:.1f}"
            yield row(work.name, *(f"{size:,}" for size in sizes), *times, cost.megabytes)


def report(device: torch.device, rounds: int) -> Iterator[str]:
    works = [w._replace(model=w.model.to(device), inputs=w.inputs.to(device)) for w in workloads()]
    speeds = product_speeds(device)
    names = [name.replace("_", "-") for name in LIBRARIES if find_spec(name)]
    products = ", ".join(f"{math.floor(s / 1e9):,} by {name}" for name, s in speeds.items())
    yield (
        f"Measured on {hardware(device)}, with "
        f"{', '.join(f'{name} {metadata.version(name)}' for name in names)}. "
        f"Float32 matrix products, in GFLOP/s: {products}.\n"
    )
    for work in works:
        yield from prediction(work, rounds, max(speeds.values()))
    yield from training(device, rounds)
    yield from scaling([w for w in works if w.name in ("lenet-all", "Transformer")], rounds)
