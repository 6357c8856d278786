"""Device placement. Without a GPU, torch's meta device stands in for one."""

import dataclasses
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.data import DataLoader

import bdlbook as bdl
from bdlbook._support import devices
from bdlbook.experiments.deep import deep_cifar10, modern_cifar10
from bdlbook.experiments.lenet import lenet_mnist
from bdlbook.experiments.run.experiment import Job
from benchmarks.device_checks import CHECKS
from benchmarks.devices import CELL, CHAPTERS, outcome, run_page

aten = torch.ops.aten
IMAGES, LABELS = (t[:40] for t in bdl.data.mnist("train"))
GPUS = [
    pytest.param(name, marks=pytest.mark.skipif(not present, reason=f"no {name} device here"))
    for name, present in [
        ("cuda", torch.cuda.is_available()),
        ("mps", torch.backends.mps.is_available()),
    ]
]


class LikeAGpu(TorchDispatchMode):
    """Refuses operations that mix devices, and counts those that would make the host wait.

    Meta tensors hold no values, so whatever is read from one is answered with a zero.
    """

    def __init__(self):
        super().__init__()
        self.waits, self.products = 0, []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        on_device = any(t.is_meta for t in tensors)
        if func is aten._to_copy.default and kwargs.get("device", args[0].device) != args[0].device:
            self.waits += 1
            if on_device:
                return torch.zeros(args[0].shape, dtype=kwargs.get("dtype", args[0].dtype))
        elif on_device and func in (aten._local_scalar_dense.default, aten.is_nonzero.default):
            self.waits += 1
            return False if args[0].dtype == torch.bool else 0.0
        elif on_device and func in (aten.equal.default, aten.allclose.default):
            self.waits += 1
            return True
        elif on_device and func is not aten.copy_.default:
            stray = [t for t in tensors if t.ndim and not t.is_meta]
            assert not stray, f"{func} got a CPU tensor of shape {list(stray[0].shape)}"
        if func is aten.addmm.default:
            self.products.append(len(args[1]))
        return func(*args, **kwargs)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.lenet = bdl.lenet(widths=(2, 2, 4))

    def forward(self, x):
        return self.lenet(x) + 1


@pytest.fixture
def movable_parameters(monkeypatch):
    """`model.to` keeps parameters' identity between real devices; for meta, only on request."""
    monkeypatch.setattr(torch.__future__, "_swap_module_params_on_conversion", True)


def test_the_stand_in_catches_a_stray_tensor():
    with LikeAGpu(), pytest.raises(AssertionError, match="CPU tensor"):
        nn.Conv2d(1, 1, 3, device="meta")(IMAGES)


@pytest.mark.parametrize("make", [bdl.lenet, Residual])
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("inputs", [IMAGES, IMAGES.numpy(), DataLoader(IMAGES, batch_size=30)])
def test_prediction_stays_on_the_models_device_and_passes_never_wait(make, shared, inputs):
    model, waits = make().to("meta"), []
    targets = np.zeros((len(getattr(inputs, "dataset", inputs)), 10))
    for samples in (5, 27):
        options = {"samples": samples, "shared_masks": shared}
        with LikeAGpu() as gpu:
            results = [
                bdl.mc_sample(model, inputs, **options),
                *bdl.mc_classify(model, inputs, **options),
                *bdl.mc_regress(model, inputs, torch.exp, targets, **options),
            ]
        assert all(result.is_meta for result in results)
        waits.append(gpu.waits)
    assert waits[0] == waits[1]


def test_an_input_that_the_caller_left_on_the_cpu_stays_there():
    class Packs(Residual):
        def forward(self, x, lengths):
            assert lengths.is_cpu
            return super().forward(x)

    with LikeAGpu():
        assert bdl.mc_sample(Packs().to("meta"), (IMAGES.to("meta"), LABELS), 2).is_meta


def test_an_optimisers_state_and_a_losss_weights_move_too(movable_parameters):
    model, loss = bdl.lenet(), nn.CrossEntropyLoss(torch.ones(10))
    optimizer = torch.optim.Adagrad(model.parameters())
    with LikeAGpu():
        bdl.train(model, IMAGES, LABELS, optimizer, steps=2, loss=loss, device="meta")
    assert optimizer.state[model.conv1.weight]["sum"].is_meta and loss.weight.is_meta


def test_passes_are_folded_into_the_batch_as_memory_allows(monkeypatch):
    model, rows = bdl.lenet().to("meta"), []
    for budget in (256 << 20, 8 << 20):
        monkeypatch.setattr("bdlbook._fast.shortcuts.activation_budget", lambda _, b=budget: b)
        with LikeAGpu() as gpu:
            bdl.mc_classify(model, IMAGES, samples=50)
        rows.append(max(gpu.products))
    assert rows == [50 * 40, 4 * 40]


def test_training_moves_the_data_once_and_does_not_wait_at_each_step(movable_parameters):
    waits = []
    for steps in (2, 9):
        model = bdl.lenet()
        optimizer = torch.optim.SGD(model.parameters(), 0.1, 0.9)
        with LikeAGpu() as gpu:
            bdl.train(model, IMAGES, LABELS, optimizer, steps=steps, batch_size=4, device="meta")
        assert model.conv1.weight.is_meta and optimizer.state[model.conv1.weight]
        waits.append(gpu.waits)
    assert waits[0] == waits[1]


def test_the_experiment_keeps_to_its_device(movable_parameters, monkeypatch, tmp_path):
    for score in ("error", "nll", "calibration_error"):
        monkeypatch.setattr(bdl.metrics, score, lambda p, y: float(p.is_meta and y.is_meta))
    settings = lenet_mnist.EXPERIMENT.scales["quick"].settings
    settings = dataclasses.replace(settings, steps=2, test_at=(1,))
    with LikeAGpu():
        outcome = lenet_mnist.run(
            Job(settings, "lenet-all", 0, torch.device("meta"), tmp_path / "run.pt")
        )
    assert [row["error"] for row in outcome.tables["rows"]] == [1, 1, 1, 1]


@pytest.mark.parametrize("scale", ["full", "paper"])
@pytest.mark.parametrize("module", [deep_cifar10, modern_cifar10])
def test_the_deep_networks_train_on_their_device(movable_parameters, tmp_path, module, scale):
    settings = module.EXPERIMENT.scales[scale].settings
    if module is deep_cifar10:
        short = {"augmented": dataclasses.replace(settings.augmented, steps=2, companion_steps=1)}
    else:
        short = {"steps": 2}
    name, device = module.EXPERIMENT.models[-1], torch.device("meta")
    job = Job(dataclasses.replace(settings, **short), name, 0, device, tmp_path / "run.pt")
    photos = bdl.data.cifar10_pictures()
    with LikeAGpu():
        model, _ = module.trained(job, photos)
    assert all(weight.is_meta for weight in model.parameters())


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"), [(1, True, "cuda:0"), (0, True, "mps"), (0, False, "cpu")]
)
def test_the_order_of_preference(monkeypatch, cuda, mps, expected):
    monkeypatch.delenv("BDLBOOK_DEVICE", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(cuda))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert str(bdl.pick_device()) == expected


@pytest.mark.parametrize(
    ("capability", "expected"), [((6, 0), None), ((7, 5), torch.float16), ((8, 0), torch.bfloat16)]
)
def test_emulated_bfloat16_is_not_used(monkeypatch, capability, expected):
    def supported(including_emulation=True):
        return including_emulation or capability >= (8, 0)

    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", supported)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    assert devices.half_precision(torch.device("cuda")) == expected


@pytest.mark.parametrize(
    ("hardware", "asked", "expected"),
    [(True, True, torch.bfloat16), (True, None, torch.float32), (False, True, torch.float32)],
)
def test_a_cpu_uses_16_bits_only_if_asked_and_able(monkeypatch, hardware, asked, expected):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: hardware)
    model, seen = bdl.lenet(widths=(2, 2, 4)), []
    model.register_forward_hook(lambda module, args, output: seen.append(output.dtype))
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    bdl.train(model, IMAGES, LABELS, optimizer, steps=1, device="cpu", mixed_precision=asked)
    assert seen[-1] == expected


def test_the_gpu_budget_follows_free_memory_and_mps_avoids_float64(monkeypatch):
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda device: 0)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda device: 0)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (1100 << 20, 16 << 30))
    assert devices.activation_budget(torch.device("cuda")) == 64 << 20
    assert devices.widest_float(torch.device("mps")) == torch.float32


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_mixed_precision_training_learns_and_resumes(monkeypatch, tmp_path, dtype):
    """The GPU's code path, with the CPU's autocast and loss scaling."""
    monkeypatch.setattr("bdlbook.training.speed.half_precision", lambda device: dtype)
    model, seen = nn.Sequential(nn.Flatten(), nn.Linear(784, 10)), set()
    model.register_forward_hook(lambda module, args, output: seen.add(output.dtype))
    options = {"steps": 30, "device": "cpu", "checkpoint": tmp_path / "run.pt"}
    for mixed in (True, False):
        optimizer = torch.optim.SGD(model.parameters(), 0.2)
        bdl.train(model, IMAGES, LABELS, optimizer, mixed_precision=mixed, **options)
    assert dtype in seen
    assert bool(torch.load(options["checkpoint"])["scaler"]) == (dtype == torch.float16)
    assert bdl.metrics.error(model(IMAGES).softmax(1), LABELS) < 10


@pytest.mark.parametrize("device", ["cpu", *GPUS])
@pytest.mark.parametrize("check", CHECKS)
def test_on_a_real_device(check, device):
    check(bdl.pick_device(device))


def test_the_device_report_runs_every_cell_of_a_page_and_names_a_failing_line(
    tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, "IPython.display", None)  # to have it put back
    cells = [":tags: [checked]\n\nx = 1", "---\na: b\n---\nx += 1", "assert x == 1, x"]
    page = tmp_path / "page.md"
    page.write_text(
        "".join(f"```{{code-cell}} ipython3\n{cell}\n```\n\nWords.\n" for cell in cells)
    )
    row, error = outcome("page", lambda: run_page(page))
    assert "FAILED" in row and "line 17" in error and "AssertionError: 2" in error
    for chapter in CHAPTERS:
        text = chapter.read_text(encoding="utf-8")
        assert len(CELL.findall(text)) == text.count("{code-cell}") > 0


def test_the_environment_names_the_default_device(monkeypatch):
    monkeypatch.setenv("BDLBOOK_DEVICE", "meta")
    assert (bdl.pick_device().type, bdl.pick_device("cpu").type) == ("meta", "cpu")
    monkeypatch.setenv("BDLBOOK_DEVICE", "gpu")
    with pytest.raises(ValueError, match="Unknown device 'gpu'"):
        bdl.pick_device()


@pytest.mark.skipif(not Path("/proc/cpuinfo").exists(), reason="needs Linux's list of features")
def test_a_cpu_is_said_to_have_bfloat16_only_if_it_does():
    listed = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    assert (devices.half_precision(torch.device("cpu")) == torch.bfloat16) == listed
