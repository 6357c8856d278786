"""The shortcuts give the plain loop's passes, and are taken only where that has been checked."""

import itertools

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from mc_models import Calls, Classic, mlp, plain_loop
from torch import nn

import bdlbook as bdl
from bdlbook._fast import fused, kernels, shortcuts
from bdlbook._fast.pruning import pruned
from bdlbook._fast.recording import Recording
from bdlbook._support.attention import OwnAttention
from bdlbook._support.torch_private import whole_operations

RATES = st.sampled_from([0.1, 0.25, 0.5, 0.7])
ACTIVATIONS = [
    nn.Tanh,
    nn.GELU,
    nn.Identity,
    lambda: nn.ReLU(True),
    lambda: nn.LeakyReLU(0.2, True),
]


def has_shortcuts(model, x, **options):
    """Whether the model's Python runs fewer times than there are passes."""
    calls = []
    bdl.mc_sample(model, x, 99, output=lambda out: calls.append(None) or out, **options)
    return len(calls) < 99


class Branches(nn.Module):
    """Joins a layer's output to its input."""

    def __init__(self, layer, join):
        super().__init__()
        self.layer, self.join = layer, join

    def forward(self, x):
        return self.join(x, self.layer(x.clone()))


JOINS = [
    torch.add,
    lambda x, y: y.add_(x),
    lambda x, y: torch.cat([x, y], 1),
    lambda x, y: y.transpose(0, 1).cumsum(0).transpose(0, 1).where(x > 0, 1.0),
    lambda x, y: y.max(1, keepdim=True).values + x[:, :1],
]


def trained_norm(norm):
    norm.running_mean.normal_()
    norm.running_var.uniform_(0.5, 2)
    return norm


@st.composite
def networks(draw, dropout, joins=JOINS):
    """A convnet or a perceptron and its input. `dropout(kind, rate)` makes its noise."""
    torch.manual_seed(draw(st.integers(0, 1000)))
    side = st.integers(5, 11)
    shape = draw(st.tuples(st.integers(1, 3), side, side) | st.tuples(st.integers(1, 9)))
    x = torch.randn(draw(st.integers(1, 5)), *shape)
    layers, h = [], x
    count = draw(st.integers(1, 7))
    forced = draw(st.integers(0, count - 1))
    for i in range(count):
        width, new = h.shape[1], draw(st.integers(1, 6))
        choices = [dropout(nn.Dropout, draw(RATES)), draw(st.sampled_from(ACTIVATIONS))()]
        if h.ndim == 4:
            choices += [
                nn.Conv2d(width, new, 3, draw(st.integers(1, 2)), padding=1),
                nn.Conv2d(width, width, 1, groups=width, bias=False),
                dropout(nn.Dropout2d, draw(RATES)),
                trained_norm(nn.BatchNorm2d(width)),
                nn.Flatten(),
            ]
            if min(h.shape[2:]) >= 3:
                choices += [nn.MaxPool2d(2), nn.MaxPool2d(2, ceil_mode=True), nn.AvgPool2d(2)]
                choices += [nn.MaxPool2d(2, 1), nn.MaxPool2d(3, 2), nn.MaxPool2d(2, padding=1)]
        else:
            choices += [nn.Linear(width, new), trained_norm(nn.BatchNorm1d(width)), nn.Softmax(1)]
        layer = choices[0 if i == forced else draw(st.integers(0, len(choices) - 1))].eval()
        if isinstance(layer, nn.Dropout | nn.Dropout2d | nn.Tanh) and draw(st.booleans()):
            layer = Branches(layer, draw(st.sampled_from(joins)))
        layers.append(nn.Sequential(layer) if draw(st.booleans()) else layer)
        h = layer(h.detach().clone())
    return nn.Sequential(*layers), x


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(networks(lambda kind, rate: kind(1e-12)), st.sampled_from([None, 1, 2, 7]), st.booleans())
def test_with_a_vanishing_rate_the_shortcuts_compute_the_models_function(network, size, shared):
    model, x = network
    assert has_shortcuts(model, x, shared_masks=shared)
    passes = bdl.mc_sample(model, x, 3, batch_size=size, shared_masks=shared)
    torch.testing.assert_close(passes, plain_loop(model, x, 3), atol=1e-4, rtol=1e-4)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(networks(lambda kind, rate: kind(rate, inplace=rate > 0.3)), st.booleans())
def test_the_shortcuts_have_the_plain_loops_distribution(network, shared):
    """Two-sample Kolmogorov-Smirnov distances of random projections, which see correlations too."""
    model, x = network
    x, samples = x[:1] if shared else x, 1500
    ours = bdl.mc_sample(model, x, samples, shared_masks=shared).flatten(1)
    theirs = plain_loop(model, x.repeat(samples, *[1] * (x.ndim - 1)), 1).reshape(samples, -1)
    directions = torch.cat([torch.randn(ours.shape[1], 3), torch.ones(ours.shape[1], 1)], dim=1)
    a, b = ours @ directions, theirs @ directions
    slack = 1e-4 * b.abs().amax(0) + 1e-6  # rounding must not split an atom
    levels = b[:200, None] + slack
    distance = ((a <= levels).float().mean(1) - (b <= levels).float().mean(1)).abs().max()
    assert distance < 0.1  # by chance, less than once in a million


def test_passes_in_one_block_are_independent():
    passes = bdl.mc_sample(nn.Dropout(0.3), torch.ones(4, 5000), 30).flatten(0, 1)
    assert (torch.corrcoef(passes) - torch.eye(120)).abs().max() < 0.08


def test_the_books_and_the_tutorials_networks_get_the_shortcuts_unless_they_are_off(monkeypatch):
    networks = [(bdl.lenet(place), torch.zeros(3, 1, 28, 28)) for place in ("ip", "all", "pooled")]
    networks += [(Classic(), torch.zeros(3, 2, 8, 8))]
    assert all(has_shortcuts(*network) for network in networks)
    monkeypatch.setenv("BDLBOOK_FAST", "0")
    assert not any(has_shortcuts(*network) for network in networks)


def test_a_backbone_runs_once_whatever_its_code_does():
    rows = []

    def backbone(m, x):
        rows.append(len(x))
        return torch.from_numpy(x.numpy() ** 2) if x.min() > 0 else x

    passes = bdl.mc_sample(nn.Sequential(Calls(backbone), nn.Dropout()), torch.full((200, 99), 3.0))
    assert passes.unique().tolist() == [0, 18] and sum(rows) < 1.2 * 200


@pytest.mark.parametrize("p_drop", [0.5, 0.2])
def test_the_table_of_maxima_has_the_distribution_of_dropout_and_pooling(p_drop):
    model, x = nn.Sequential(nn.Dropout(p_drop), nn.MaxPool2d(2)), torch.randn(2, 3, 5, 4)
    x[0, 0] = -x[0, 0].abs()
    ours = bdl.mc_sample(model, x, 4000).flatten(1)
    theirs = plain_loop(model, x.repeat(4000, 1, 1, 1), 1).view(4000, -1)
    levels = theirs[:100, None] + 1e-4
    assert (
        (ours <= levels).float().mean(1) - (theirs <= levels).float().mean(1)
    ).abs().max() < 0.06
    assert (torch.corrcoef(ours.T).nan_to_num().fill_diagonal_(0)).abs().max() < 0.1


@pytest.fixture
def subtracted(monkeypatch):
    """Makes small dense layers take the shortcut of large ones, and lists the calls that do."""
    calls, call = [], fused.DropAndDense.__call__
    monkeypatch.setattr(fused.DropAndDense, "__call__", lambda *a: calls.append(a) or call(*a))
    for name, value in {"TILE": 2, "MANY": 1, "FEW": 1}.items():
        monkeypatch.setattr(fused, name, value)
    return calls


@pytest.mark.parametrize("p_drop", [0.02, 0.1, 0.6])
@pytest.mark.parametrize("bias", [False, True])
def test_taking_dropped_units_away_gives_independent_masks_at_the_rate(subtracted, p_drop, bias):
    """The layer is invertible, so each pass's mask can be read back from its output."""
    layer, x = nn.Linear(7, 7, bias), 1 + torch.rand(5, 7)
    nn.init.orthogonal_(layer.weight)
    x[0], x[2], x[4], x[1, ::2], x[3, 1] = 0, 0, 0, 0, -2
    outputs = bdl.mc_sample(nn.Sequential(nn.Dropout(p_drop), layer), x, 8000)
    inputs = ((outputs - layer(x * 0)) @ layer.weight).detach() * (1 - p_drop)
    kept = inputs.abs() > 0.5
    assert subtracted
    torch.testing.assert_close(inputs, x * kept, atol=1e-4, rtol=0)
    masks = kept[:, x != 0].float()
    assert (masks.mean(0) - (1 - p_drop)).abs().max() < 5 * (p_drop * (1 - p_drop) / 8000) ** 0.5
    together = torch.cat([masks[1:], masks[:-1]], dim=1)  # a pass, and the one before it
    assert torch.corrcoef(together.T).fill_diagonal_(0).abs().max() < 0.08


@pytest.mark.parametrize(
    "forward",
    [
        lambda m, x: m.dense(h := m.drop(x)) + h,
        lambda m, x: m.dense(m.drop(x * 0)) + m.drop(x),
        lambda m, x: F.linear(h := m.drop(x), h),
        lambda m, x: F.linear(x, m.drop(m.dense.weight)),
        lambda m, x: F.linear(m.drop(x), m.dense.weight[0])[:, None],
    ],
)
def test_dropped_units_are_not_taken_away_where_that_would_be_wrong(subtracted, forward):
    model, x = Calls(forward, drop=nn.Dropout(1e-12), dense=nn.Linear(4, 4)), torch.randn(4, 4)
    torch.testing.assert_close(bdl.mc_sample(model, x, 3), plain_loop(model, x, 3))
    assert has_shortcuts(model, x) and not subtracted


def test_a_row_that_loses_every_unit_is_exactly_zero(subtracted):
    model = nn.Sequential(nn.Dropout(), nn.Linear(8, 8, bias=False))
    x = F.pad(torch.rand(4, 3), (2, 3))
    assert abs((bdl.mc_sample(model, x, 2000) == 0).all(2).float().mean() - 1 / 8) < 0.02
    assert subtracted


def test_an_infinite_value_is_dropped_as_torch_drops_it():
    x = torch.ones(3, 1, 2, 2).index_fill(3, torch.tensor([0]), -torch.inf)
    with pytest.raises(ValueError, match="NaN"):
        bdl.mc_sample(nn.Sequential(nn.Dropout(), nn.MaxPool2d(2)), x)


def test_a_wide_perceptron_takes_dropped_units_away_only_at_a_low_rate(monkeypatch):
    rates, make = [], fused.DropAndDense.__init__
    monkeypatch.setattr(fused.DropAndDense, "__init__", lambda *a: rates.append(a[2]) or make(*a))
    for p_drop in (1e-12, 0.1, 0.5):
        model = nn.Sequential(nn.ReLU(), nn.Dropout(p_drop), nn.Linear(300, 300))
        passes = bdl.mc_sample(model, x := torch.randn(32, 300), 200)
        assert (passes.mean(0) - model.eval()(x)).abs().max() < 0.3 * p_drop**0.5 + 1e-5
    assert rates == [1e-12, 0.1]


@pytest.mark.parametrize("activation", [F.relu, F.relu_, F.gelu, F.silu])
@pytest.mark.parametrize("read_again", [False, True])
def test_an_activation_overwrites_no_output_that_is_needed_again(activation, read_again):
    def forward(m, x):
        h = m.dense(m.drop(x))
        before = h.mT.transpose(-1, 0).clone() if read_again else 0
        return activation(h) + before + (h if read_again else 0)

    model, x = Calls(forward, drop=nn.Dropout(1e-12), dense=nn.Linear(4, 6)), torch.randn(5, 4)
    assert has_shortcuts(model, x)
    torch.testing.assert_close(bdl.mc_sample(model, x, 3), plain_loop(model, x, 3))


TOKEN_STEPS = [  # each takes the last two tensors, [4, 4, 4], and must keep that shape
    lambda m, a, b: m.dense(a),
    lambda m, a, b: m.drop(a),
    lambda m, a, b: F.gelu(a),
    lambda m, a, b: a + b,
    lambda m, a, b: a * b[:, :1],
    lambda m, a, b: a * b.sum() / 64,
    lambda m, a, b: a + m.dense.weight,
    lambda m, a, b: (a.select(1, 2) + a.select(1, -1) + b.select(0, 1)).expand(4, 4, 4),
    lambda m, a, b: a.softmax(1),
    lambda m, a, b: F.layer_norm(a, [4], m.dense.bias, eps=0.1),
    lambda m, a, b: F.layer_norm(a, [4, 4], eps=0.1),
    lambda m, a, b: F.linear(a, b[0]),
    lambda m, a, b: F.linear(a, m.dense.weight, m.dense.weight),
    lambda m, a, b: torch.cat(a.chunk(2, 2)[::-1], 2),
]


@pytest.mark.parametrize(("axis", "index"), [(0, 1), (1, 0), (-1, -2)])
def test_a_model_that_reads_one_token_gives_the_same_without_the_others(axis, index):
    def forward(m, x):
        b = m.drop(x)
        a = m.first(m, b, x)
        return m.second(m, a, b).select(axis, index)

    model, x = Calls(forward, drop=nn.Dropout(1e-12), dense=nn.Linear(4, 4)), torch.randn(4, 4, 4)
    for model.first, model.second in itertools.product(TOKEN_STEPS, repeat=2):
        passes = bdl.mc_sample(model, x, 2)
        torch.testing.assert_close(passes, plain_loop(model, x, 2), atol=1e-4, rtol=1e-4)
    assert has_shortcuts(model, x)


def test_only_what_the_output_reads_is_computed():
    dense, x = nn.Linear(8, 8).requires_grad_(False), torch.randn(2, 5, 8)

    def forward():
        mixed = F.dropout(x).cumsum(1)
        mixed.exp()  # as a second head would be
        return F.layer_norm(mixed + F.dropout(dense(mixed)), [8])[:, 0]

    steps = pruned(Recording(forward))
    shapes = {step.operation.overloadpacket.__name__: step.results[0].shape for step in steps}
    assert "exp" not in shapes and shapes["cumsum"] == (2, 5, 8) and shapes["linear"] == (2, 1, 8)


def overwrites_a_slice(m, x):
    out = torch.zeros(len(x), 8)
    out[:, :4] = m.drop(x)
    return out


def writes_through_a_view(m, x):
    h = m.drop(x)
    h[:, :2].mul_(3)
    return h


def reuses_a_constant(m, x):
    h = m.drop(x) + x
    x.mul_(5)
    return h + x


def through_numpy(m, x):
    return torch.from_numpy(m.drop(x).numpy() * 2) + m.drop(x)


def takes_a_gradient(m, x):
    with torch.enable_grad():
        x = x.detach().requires_grad_()
        return torch.autograd.grad(m.drop(x).square().sum(), x)[0]


def rarely_branches(m, x):
    h = m.drop(x)
    return h + 100 if h.tolist()[0][:3] == [0, 0, 0] else h


@pytest.mark.parametrize(
    "forward",
    [
        *(overwrites_a_slice, writes_through_a_view, reuses_a_constant, through_numpy),
        *(rarely_branches, takes_a_gradient),
        lambda m, x: m.drop(x) * torch.empty_like(x).bernoulli_(x / 3),
        lambda m, x: m.dense(x.where(x > 1.5, m.drop(x).double().mean())),
        lambda m, x: x + x[0].repeat_interleave((m.drop(x)[0] > 0).long()).sum(),
        lambda m, x: x + torch.where(m.drop(x)[0] > 0)[0].sum(),
        lambda m, x: x + m.drop(x)[0].argwhere().sum(),
        lambda m, x: (h := m.drop(x)) + h[h > 0].numel(),
        lambda m, x: (h := m.drop(x)) + (9 if h[0, 0] > 0 else 0),
        lambda m, x: x.add_(m.drop(x)),
        lambda m, x: m.drop(x) - m.drop(x).mean(0),
        lambda m, x: F.linear(x, m.drop(m.dense.weight)),
        lambda m, x: F.linear(h := m.drop(x), h)[:, :1],
        lambda m, x: m.dense(m.drop(x)) if len(x) > 4 else m.drop(x),
        lambda m, x: m.gru(m.drop(x)[:, None])[0],
        lambda m, x: F.alpha_dropout(x, 0.3, m.training) * m.drop(x).sum(),
        lambda m, x: torch.vmap(m.drop, randomness="different")(x),
        lambda m, x: m.drop(x).to_sparse().to_dense(),
        lambda m, x: (m.drop(m.dense(h := m.drop(x[:, None] * x))) + h)[:, 1],
        lambda m, x: m.drop(x).argsort(dim=1, stable=True).float(),
    ],
)
def test_awkward_code_has_the_plain_loops_means_and_covariances(forward):
    parts = {"dense": nn.Linear(4, 4), "gru": nn.GRU(4, 4, 2, dropout=0.3, batch_first=True)}
    model, x = Calls(forward, drop=nn.Dropout(), **parts), 1 + torch.rand(5, 4)
    ours, theirs = bdl.mc_sample(model, x, 600).flatten(1), plain_loop(model, x, 600).flatten(1)
    scale = theirs.std(0) + 1e-4
    assert ((ours.mean(0) - theirs.mean(0)) / scale).abs().max() < 0.3
    assert ((ours / scale).T.cov() - (theirs / scale).T.cov()).abs().max() < 0.7


def test_an_operation_that_vmap_would_loop_over_prints_nothing(capfd):
    model = Calls(lambda m, x: F.bilinear(m.drop(x), x, torch.ones(1, 4, 4)), drop=nn.Dropout())
    assert has_shortcuts(model, torch.ones(5, 4)) and not capfd.readouterr().err


ATTENTION_OPTIONS = [
    {},
    {"is_causal": True},
    {"scale": 0.1},
    {"attn_mask": torch.ones(5, 5).bool().tril(-1)},
    {"attn_mask": torch.linspace(-2, 2, 25).view(5, 5)},
    {"enable_gqa": True},
]


@pytest.mark.parametrize("options", ATTENTION_OPTIONS)
@pytest.mark.parametrize("noisy_input", [False, True])
def test_attention_that_is_written_out_is_torchs(options, noisy_input):
    def attend(m, x, p_drop=1e-12):
        x = F.dropout(x, 1e-12 * noisy_input)
        kv = x[:, :2] if "enable_gqa" in options else x
        return F.scaled_dot_product_attention(x, kv, 2 * kv, dropout_p=p_drop, **options)

    x = torch.randn(3, 4, 5, 2)
    expected = attend(None, x, 0.0)
    assert has_shortcuts(Calls(attend), x)
    torch.testing.assert_close(bdl.mc_sample(Calls(attend), x, 5)[-1], expected)
    with whole_operations(), OwnAttention():
        torch.testing.assert_close(attend(None, x), expected)


def test_the_attention_of_mps_is_replaced_by_one_that_drops():
    x = torch.ones(50, 2, 1, 3)
    with OwnAttention():
        output, _ = torch.ops.aten._scaled_dot_product_attention_math_for_mps(x, x, x, None, 0.5)
    assert output.unique().tolist() == [0, 2]


@pytest.mark.parametrize("faster", [False, True])
@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize(("rows", "fan_in", "fan_out"), [(70, 300, 200), (3, 700, 800)])
def test_either_library_gives_the_product(monkeypatch, faster, bias, rows, fan_in, fan_out):
    assert kernels.onednn_is_faster() in (True, False)
    monkeypatch.setattr(kernels, "onednn_is_faster", lambda: faster)
    layer, x = nn.Linear(fan_in, fan_out, bias), torch.randn(rows, 5, fan_in).transpose(0, 1)
    with torch.no_grad():
        torch.testing.assert_close(kernels.linear(x, layer.weight, layer.bias), layer(x))
        assert kernels.linear(x, layer.weight, layer.bias).is_contiguous()  # a mask follows memory


@pytest.mark.parametrize("samples", [5, 50, 51])
def test_passes_come_in_blocks_that_add_up(monkeypatch, samples):
    monkeypatch.setattr(shortcuts, "activation_budget", lambda device: 10_000)
    assert len(bdl.mc_sample(mlp(), torch.randn(5, 4), samples).unique(dim=0)) == samples


@pytest.mark.parametrize("everywhere", [False, True])
def test_hooks_see_every_pass(everywhere):
    model, calls = mlp(), []
    hooks = nn.modules.module
    register = hooks.register_module_forward_hook if everywhere else model[0].register_forward_hook
    with register(lambda module, *_: calls.append(module)):
        bdl.mc_sample(model, torch.randn(2, 4), 30)
    assert calls.count(model[0]) >= 30
