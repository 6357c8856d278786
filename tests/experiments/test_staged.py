"""The recipe whose drop rate rises by stages, and the BatchNorm that it trains with."""

import dataclasses

import pytest
import torch
from torch import nn

import bdlbook as bdl
from bdlbook.experiments.deep import batchnorm, deep_cifar10
from bdlbook.experiments.deep.fourier import quickened
from bdlbook.experiments.run.experiment import Job

PHOTOS = bdl.data.Examples(*(t[:16] for t in bdl.data.cifar10_pictures()))
SETTINGS = deep_cifar10.EXPERIMENT.scales["full"].settings


def normalised():
    torch.manual_seed(0)
    net = bdl.nin(12, seed=0)
    del net.relu_cccp6
    batchnorm.insert(net)
    net.double()
    for _ in range(100):
        net(PHOTOS.inputs[:4].double())
    for name in batchnorm.HIDDEN:
        nn.init.normal_(net.get_parameter(f"relu_{name}.0.bias"), std=0.3)
    return net.eval()


@pytest.mark.parametrize("quick", [False, True])
def test_merging_leaves_nins_own_layers_and_the_same_outputs_under_any_mask(quick):
    net, x = normalised(), PHOTOS.inputs.double()
    plain = bdl.nin(12).double()
    del plain.relu_cccp6
    plain.load_state_dict(batchnorm.merged(quickened(net, x.device) if quick else net).state_dict())
    outputs = []
    for model in (net, plain.eval()):
        model.drop1.train(), model.drop2.train()
        torch.manual_seed(0)
        outputs.append(model(x.contiguous(memory_format=torch.channels_last)))
    assert outputs[0].std(0).min() > 1e-5  # a hundred times the tolerance
    torch.testing.assert_close(*outputs)


def test_remeasuring_restores_the_variance_that_turning_dropout_off_takes_away():
    net, x = normalised(), PHOTOS.inputs[:4].double()

    def variances(model):
        first = list(dict(model.named_children())).index("relu_conv2")
        return model.relu_conv2[0](model[:first](x)).var((0, 2, 3))

    control = batchnorm.remeasured(net, x)
    assert variances(net).mean() < 0.9
    torch.testing.assert_close(variances(control), torch.ones(12).double(), atol=0.01, rtol=0)


@pytest.mark.parametrize("model", ["dsn", "augmented-dsn"])
def test_training_takes_every_step_and_ends_at_the_papers_drop_rate(monkeypatch, tmp_path, model):
    recipe, seen = SETTINGS.recipe(model), []

    def fit(job, module, examples, optimizer, *, steps, schedule, **options):
        rates = {layer.p for layer in module.modules() if isinstance(layer, nn.Dropout)}
        seen.extend((*rates, hasattr(module, "heads"), schedule(step)) for step in range(steps))
        return bdl.training.loop.Trained([], 0.0)

    monkeypatch.setattr(deep_cifar10, "fit", fit)
    job = Job(dataclasses.replace(SETTINGS, width=6), model, 0, torch.device("cpu"), tmp_path)
    net, _ = deep_cifar10.trained(job, PHOTOS)
    rates, companions, factors = zip(*seen, strict=True)
    assert factors == tuple(map(recipe.factor, range(recipe.steps)))
    assert companions.index(False) == sum(companions) == recipe.companion_steps
    for share, factor in recipe.drop_factors:
        assert rates.index(0.5 * factor) == round(share * recipe.steps)
    assert list(rates) == sorted(rates) and net.drop1.p == net.drop2.p == 0.5
