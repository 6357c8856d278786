"""Seeding the global generators for a while, without disturbing the caller's."""

import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np
import torch

CPU = torch.device("cpu")


def derive(*keys: int) -> int:
    """Mix whole numbers into one seed, so that streams with nearby keys are unrelated."""
    return int(np.random.SeedSequence([len(keys), *keys]).generate_state(1)[0])


def reseed(seed: int, device: torch.device) -> None:
    """Seed Python, NumPy, and torch on the CPU and on ``device``, but on no other GPU."""
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)


def torch_state(device: torch.device) -> list[torch.Tensor]:
    """The state of torch's generator on the CPU and, if it has one, on ``device``."""
    if device.type in ("cuda", "mps"):
        return [torch.get_rng_state(), getattr(torch, device.type).get_rng_state(device)]
    return [torch.get_rng_state()]


def fingerprint(device: torch.device) -> tuple[object, ...]:
    """A value that changes whenever a generator seeded by :func:`reseed` is drawn from."""
    states = [bytes(state.numpy()) for state in torch_state(device)]
    _, key, *position = np.random.get_state()
    return *states, random.getstate(), np.asarray(key).tobytes(), position


def same_draws_afterwards(device: torch.device) -> AbstractContextManager[None]:
    """Put torch's generators back after the block, on the CPU and on ``device``."""
    gpus = [device] if device.type in ("cuda", "mps") else []
    return torch.random.fork_rng(gpus, device_type=device.type if gpus else "cpu")


@contextmanager
def seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Draw from ``seed`` inside the block, and put every generator back afterwards."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        with same_draws_afterwards(device):
            reseed(seed, device)
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
