"""Which models are spared their trials, and that sparing them changes nothing."""

import types

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import bdlbook as bdl
from bdlbook.mc import trials

X = torch.ones(3, 8)


def hidden(module, x):
    return F.dropout(x, 0.5, module.training)


class Glue(nn.Module):
    def __init__(self):
        super().__init__()
        self.drop, self.scale = nn.Dropout(), 2.0

    def forward(self, x):
        return F.relu(self.drop(x)).view(len(x), -1) * self.scale


class ReadsItsFlag(nn.Module):
    def forward(self, x):
        return F.dropout(x, 0.5, self.training)


class CallsDropoutOff(nn.Module):
    def forward(self, x):
        return F.dropout(x, 0.5, False)


class BranchesOnItsFlag(Glue):
    def forward(self, x):
        return self.drop(x) if self.training else x


class CallsAGlobal(nn.Module):
    def forward(self, x):
        return hidden(self, x)


class HasADefault(nn.Module):
    def forward(self, x, function=hidden):
        return function(self, x)


class HasAMethodWithATensorsName(nn.Module):
    norm = hidden

    def forward(self, x):
        return self.norm(x)


class HoldsAFunction(nn.Module):
    def __init__(self):
        super().__init__()
        self.relu = hidden

    def forward(self, x):
        return self.relu(self, x)


class HasALambda(nn.Module):
    def forward(self, x):
        return (lambda module, h: hidden(module, h))(self, x)


class AsksByName(Glue):
    def forward(self, x):
        return self.drop(x) if getattr(self, "training") else x  # noqa: B009


class Inherits(ReadsItsFlag):
    def forward(self, x):
        return super().forward(x)


def patched():
    model = Glue()
    model.forward = types.MethodType(hidden, model)
    return model


def hooked():
    inner = nn.Identity()
    inner.register_forward_hook(lambda module, _, x: hidden(module, x))
    return nn.Sequential(inner)


@pytest.fixture
def tried(monkeypatch):
    calls, start = [], trials.Trial.__init__
    monkeypatch.setattr(trials.Trial, "__init__", lambda *args: calls.append(args) or start(*args))
    return calls


def test_glue_has_no_trials_and_the_same_passes(tried, monkeypatch):
    quick = bdl.mc_sample(Glue(), X, 20, seed=0)
    assert not tried
    monkeypatch.setattr(trials, "only_glue", lambda *args: False)
    assert bdl.mc_sample(Glue(), X, 20, seed=0).equal(quick)
    assert tried


def test_the_switch_brings_the_trials_back(tried, monkeypatch):
    monkeypatch.setenv("BDLBOOK_FAST", "0")
    bdl.mc_sample(Glue(), X, 2)
    assert tried


@pytest.mark.parametrize(
    "make",
    [
        ReadsItsFlag,
        BranchesOnItsFlag,
        CallsAGlobal,
        HasADefault,
        HasAMethodWithATensorsName,
        HoldsAFunction,
        HasALambda,
        AsksByName,
        Inherits,
        patched,
        hooked,
    ],
)
def test_a_dropout_that_waits_for_a_flag_is_still_found(make):
    assert bdl.mc_sample(make(), X, 20, seed=0).unique().tolist() == [0, 2]


def test_any_call_of_dropout_gets_its_trials(tried):
    bdl.noisy_modules(nn.Sequential(CallsDropoutOff(), nn.Dropout()), X)
    assert len(tried) > 1  # noisy_modules makes one of its own
