"""Finding what a module's ``training`` flag does, by trying it with dropout's masks muted.

With the masks muted a pass must equal the evaluation output. So a flag that changes nothing but
which dropouts are on is harmless. One that adds other noise is on if that noise keeps the mean.
Any other flag stays off.

A harmless flag stays off too wherever that will do. The module's calls of dropout are then
*forced*: ``F.dropout(x, p, self.training)`` is caught on its way to torch, and run with ``True``.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any, NoReturn

import torch
from torch import nn

from bdlbook import _fast
from bdlbook._support.dropout_calls import DropoutCalls
from bdlbook._support.seeds import CPU, fingerprint, seeded
from bdlbook._support.tensors import agree, copied, tensors_in
from bdlbook._support.torch_private import StatisticsNorm, has_hooks
from bdlbook._support.undo import undone
from bdlbook.layers import ConcreteLinear, DropConnectLinear, GaussianDropout, LockedDropout
from bdlbook.mc.glue import only_glue

if TYPE_CHECKING:
    from bdlbook.mc.switch import Switch

LAYERS: list[type[nn.Module]] = [nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d]
LAYERS += [nn.AlphaDropout, nn.FeatureAlphaDropout, nn.RNN, nn.LSTM, nn.GRU, nn.MultiheadAttention]
LAYERS += [LockedDropout, DropConnectLinear]  # ours, which call torch's dropout
NOISE_LAYERS = (GaussianDropout, ConcreteLinear)  # ours, which do not
DRAWS = 128  # of a noise layer, to test its mean


class Trial:
    """One call of ``root`` with these modules' flags on and all masks muted. It leaves no trace."""

    def __init__(self, switch: "Switch", root: nn.Module, call: Any, on: Collection[Any]) -> None:
        self.flagged, self.parents, self.given = on, dict[nn.Module, Any](), None
        self.on, self.off = Counter[nn.Module](), Counter[nn.Module]()  # dropouts, by their caller

        def mute(was_on: bool) -> bool:
            (self.on if was_on else self.off)[switch.running[-1]] += 1
            return False

        args, kwargs = copied(call)
        tensors = tensors_in([next(root.parameters(), None), call])
        device = tensors[0].device if tensors else CPU
        switch.trial = self
        try:
            with (
                torch.no_grad(),
                undone(root) if any(map(has_own_train, on)) else nullcontext(),
                flags(switch.other_noise, False),  # or it would be put down to these modules
                flags(on, True),
                flags(unmutable(root), False),
                seeded(0, device),
            ):
                with undone(root) as self.changes, DropoutCalls(mute):
                    self.output = copied(tensors_in(root.forward(*args, **kwargs)))
                self.drawn = fingerprint(device)
        finally:
            switch.trial = None

    def note_call(self, module: nn.Module, running: list[nn.Module], call: Any) -> None:
        """Hear that a module is about to run."""
        if module not in self.parents and list(self.flagged) == [module]:
            self.given = copied(call)
        self.parents.setdefault(module, running[-1] if running else module)

    def matches(self, other: "Trial") -> bool:
        """Whether the two drew the same random numbers, and wrote and returned the same things."""
        same = (self.drawn, self.changes) == (other.drawn, other.changes)
        return same and agree(self.output, other.output)


def examine(switch: "Switch", root: nn.Module, args: Any, kwargs: Any) -> None:
    """Turn on the noise in ``root`` and in the modules that it calls with these arguments."""
    unknown = [m for m in root.modules() if m in switch.unexamined]
    doubtful = [m for m in unknown if not is_stock(m) or (switch.told and type(m) is nn.RReLU)]
    doubtful = [m for m in doubtful if not isinstance(m, StatisticsNorm)]
    arguments = [*args, *kwargs.values()]
    if not doubtful or (_fast.enabled() and only_glue(root, doubtful, arguments)):
        switch.unexamined -= set(unknown)
        return
    plain = Trial(switch, root, (args, kwargs), [])
    ran = {m for m in unknown if m in plain.parents or is_scripted(m)}

    def attempt(modules: Collection[nn.Module]) -> Trial | None:
        with suppress(Exception):  # a training branch that wants targets, say
            return Trial(switch, root, (args, kwargs), modules)
        return None

    def force(trial: Trial) -> set[nn.Module]:
        """Force the dropouts that a plain call makes but leaves off. Return who has others."""
        extra = trial.on - plain.on
        switch.forced |= {m: True for m in extra if plain.off[m] == extra[m] and m in switch.chosen}
        missed = [m for m in extra if not switch.forced.get(m)]
        return {trial.parents[m] if is_dropout_layer(m) and is_stock(m) else m for m in missed}

    def sort(group: list[nn.Module]) -> None:
        trial = attempt(group)
        if trial and trial.matches(plain):
            if needed := force(trial):
                fewer = attempt(needed) if needed < set(group) else None
                enough = fewer and fewer.matches(plain) and not trial.on - fewer.on
                turn_on(needed if enough else group)
        elif len(group) > 1:
            sort(group[: len(group) // 2])
            sort(group[len(group) // 2 :])
        elif trial:
            judge(group[0], trial)
        elif plain.off[group[0]]:
            switch.forced[group[0]] = True

    def judge(module: nn.Module, trial: Trial) -> None:
        """Decide about a flag that does more than turn dropout on."""
        noisy = trial.drawn != plain.drawn or (repeats(plain) and not repeats(trial))
        same_kind = len(trial.output) == len(plain.output)  # or it has added heads
        if noisy and (is_scripted(module) or not switch.only_dropout):
            if (children := list(module.children())) or trial.given is None:
                acts = same_kind and (switch.told or not agree(trial.output, plain.output))
                keeps = False if acts or (is_scripted(module) and children) else None
            else:
                keeps = keeps_mean(switch, module, trial.given)
            if keeps is not None and trial.changes[1] != plain.changes[1]:
                refuse(module, "uses one training flag for noise and for running statistics")
            if keeps is False and not switch.told:
                refuse(module, "is random in training, but not in a way known to keep the mean")
            if keeps is not None:
                switch.other_noise.add(module)
                return turn_on([module])
        shapes = [[t.shape for t in each.output] for each in (trial, plain)]
        if module in force(trial) and shapes[0] == shapes[1]:
            refuse(module, "uses one training flag for dropout and for something else")
        return None

    def repeats(trial: Trial) -> bool:  # a module may have a generator of its own
        again = attempt(trial.flagged)
        return again is not None and agree(again.output, trial.output)

    def turn_on(modules: Collection[nn.Module]) -> None:
        with switch.changing_modes():
            for module in modules:
                set_flag(module, True)

    def refuse(module: nn.Module, reason: str) -> NoReturn:
        name = next(name for name, m in switch.model.named_modules() if m is module)
        raise ValueError(
            f"{type(module).__name__} ({repr(name) if name else 'the model itself'}) {reason}. "
            'Say what you want: noise="dropout" for torch\'s own dropout alone, or noise=[...] for '
            "all the noise in the modules that you list. Or give its noise a module of its own."
        )

    switch.forced |= {m: False for m in plain.on if m not in switch.chosen}
    if suspects := [m for m in doubtful if m in ran and m in switch.chosen]:
        sort(sorted(suspects, key=lambda module: type(module).__name__))
    # Other inputs may take a branch with a dropout that these never reached.
    switch.forced |= {m: True for m in suspects if not plain.off[m]}
    switch.unexamined -= ran


def keeps_mean(switch: "Switch", layer: nn.Module, call: Any) -> bool | None:
    """Whether a layer's noise averages to its evaluation output. ``None`` if it is no noise."""
    call, forward = copied(call), layer.forward.__wrapped__  # type: ignore[attr-defined]
    total = squares = torch.zeros(())
    with torch.no_grad(), undone(layer), seeded(0), DropoutCalls(lambda on: False):
        for x in tensors_in(call):
            if x.is_floating_point() and not x.any():  # zeros would hide a mask
                x.copy_(torch.randn(x.shape))

        def output() -> list[torch.Tensor]:
            args, kwargs = copied(call)
            return [t.flatten().float() for t in tensors_in(forward(*args, **kwargs))]

        mean = torch.cat(output())
        with flags([layer], True), seeded(0, mean.device):
            for _ in range(DRAWS):
                drawn = output()
                if sum(map(len, drawn)) != len(mean):  # it resizes or crops
                    return None
                error = torch.cat(drawn) - mean
                error = torch.cat([error, (error @ mean / mean.norm().clamp(min=1e-30))[None]])
                total, squares = total + error, squares + error.square()
    if not squares.any():
        return None
    bias, size = total / DRAWS, mean.norm()
    luck = 5 * ((squares / DRAWS - bias.square()).clamp(min=0) / DRAWS).sqrt()
    # A rare drop may not come up at all, which leaves the output a few percent too large.
    unscaled = -0.01 * size - luck[-1] <= bias[-1] <= 0.05 * size + luck[-1]
    return bool(unscaled and bias[:-1].norm() <= 0.05 * size + luck[:-1].norm())


@contextmanager
def flags(modules: Collection[nn.Module], training: bool) -> Iterator[None]:
    """Give these modules, and not their children, a mode for a while."""
    before = {module: module.training for module in modules}
    try:
        for module in before:
            set_flag(module, training)
        yield
    finally:
        for module, flag in before.items():
            set_flag(module, flag)


def set_flag(module: nn.Module, training: bool) -> None:
    """Set one module's mode, through its own ``train`` if that may do real work."""
    if has_own_train(module) and sum(map(has_own_train, module.modules())) == 1:
        before = {inner: inner.training for inner in module.modules()}
        module.train(training)
        for inner, flag in before.items():
            inner.training = flag
    module.training = training


def unmutable(root: nn.Module) -> list[nn.Module]:
    """The dropout layers whose calls Python cannot see, so that only their flags can mute them."""
    return [m for m in root.modules() if is_scripted(m) and is_dropout_layer(m)]


def has_own_train(module: nn.Module) -> bool:
    return type(module).train is not nn.Module.train


def is_scripted(module: nn.Module) -> bool:
    return isinstance(module, torch.jit.ScriptModule)


def is_stock(module: nn.Module) -> bool:
    """Whether only torch's own code, or one of our layers, runs when the module is called."""
    if is_scripted(module):
        return hasattr(nn, module.original_name)  # type: ignore[arg-type]
    home = getattr(module.forward, "__module__", None) or ""
    return home.startswith(("torch.nn.", "bdlbook.layers")) and not has_hooks(module)


def is_dropout_layer(module: nn.Module) -> bool:
    """Whether the module's flag is known to do nothing but turn torch's dropout on."""
    if is_scripted(module):
        return any(module.original_name == kind.__name__ for kind in LAYERS)
    return any(type(module).forward is kind.forward for kind in LAYERS)


def is_noise_layer(module: nn.Module) -> bool:
    """Whether the module's flag is known to do nothing but turn on other noise of that kind."""
    return any(isinstance(module, k) and type(module).forward is k.forward for k in NOISE_LAYERS)
