"""Under `onefold.torch.exact()`, PyTorch's operators give exact values, and training repeats to the bit."""

import doctest
import math
import runpy
import threading
from contextlib import nullcontext
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import oracle
import pytest

import onefold

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional

from onefold.torch import NotCoveredError, exact  # noqa: E402

ROOT = Path(__file__).parents[2]
TYPES = {"float16": (11, 15), "bfloat16": (8, 127), "float32": (24, 127), "float64": (53, 1023)}


def rounded(value, name):
    digits, top = TYPES[name]
    size = abs(Fraction(value))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    unit = Fraction(2) ** (max(exponent - (size < Fraction(2) ** exponent), 1 - top) - digits + 1)
    nearest = round(size / unit) * unit
    return math.copysign(math.inf if nearest >= 2 ** (top + 1) else nearest, -1 if value < 0 else 1)


def near_ties(name, rows=24, columns=4):
    """Each row adds up to a tie between two floats, or to one but for a term far too small for float32."""
    digits, top = TYPES[name]
    random = np.random.default_rng(digits)
    x = np.zeros((rows, columns))
    x[:, 0] = 2.0**10 * (1 + random.integers(0, 4, rows) * 2.0 ** (1 - digits))
    x[:, 1] = 2.0 ** (10 - digits)
    x[:, 2] = random.integers(-1, 2, rows) * 2.0 ** max(-120, 2 - top - digits)
    return random.permuted(x * random.choice([-1, 1], (rows, 1)), axis=1)


def ones(x, *shape):
    return x.new_ones(shape)


def row_numbers(x):
    return torch.arange(len(x), device=x.device)


def gradient_of(function, like, upstream):
    given = like.clone().requires_grad_()
    return torch.autograd.grad(function(given), given, upstream)[0]


def each_element(x):
    return row_numbers(x).repeat_interleave(4)


# Each sums the rows of x, which has four columns.
ROW_SUMS = {
    "sum": lambda x: x.sum(1),
    "sum-columns": lambda x: x.T.contiguous().sum(0),
    "sum-whole": lambda x: torch.stack([row.view(2, 2).sum() for row in x]),
    "sum-out": lambda x: torch.sum(x, -1, out=x.new_empty(0)),
    "nansum": lambda x: F.pad(x, (1, 0), value=math.nan).nansum(1),
    "mean": lambda x: (x * 4).mean(1),
    "trace": lambda x: torch.stack([row.diag().trace() for row in x]),
    "cumsum": lambda x: x.T.cumsum(0)[-1],
    "cumsum_": lambda x: x.clone().cumsum_(1)[:, -1],
    "dot": lambda x: torch.stack([row @ ones(x, 4) for row in x]),
    "mv": lambda x: x @ ones(x, 4),
    "mm": lambda x: (ones(x, 3, 4) @ x.T)[1],
    "bmm": lambda x: (x.view(2, -1, 4) @ ones(x, 2, 4, 2))[..., 1].flatten(),
    "einsum": lambda x: torch.einsum("ij,j->i", x, ones(x, 4)),
    "linear": lambda x: F.linear(ones(x, 2, 3, 3).transpose(0, 1), x[:, :3], x[:, 3])[1, 1],
    "linear-row": lambda x: F.linear(ones(x, 2, 2, 3), x[:, :3], x[None, :, 3])[1, 1],
    "addmv": lambda x: torch.addmv(x[:, 0], x[:, 1:], ones(x, 3)),
    "addmm_": lambda x: x[:, :1].repeat(1, 2).addmm_(x[:, 1:], ones(x, 3, 2))[:, 1],
    "addmm-factors": lambda x: torch.addmm(x[:, :1] * -4, x[:, 1:], ones(x, 3, 1) / 2, beta=-0.25, alpha=2)[
        :, 0
    ],
    "baddbmm": lambda x: torch.baddbmm(x[:, :1].expand(-1, 2), x[:, 1:].expand(2, -1, 3), ones(x, 2, 3, 2))[
        1, :, 1
    ],
    "addbmm": lambda x: torch.addbmm(x[:, :1], x[:, 1:].T[..., None], ones(x, 3, 1, 1))[:, 0],
    "broadcast-gradient": lambda x: gradient_of(lambda t: t[:, None] + x, x[:, 0], x),
    "bias-gradient": lambda x: gradient_of(lambda t: F.layer_norm(x.T, [len(x)], t * 0, t), x[:, 0], x.T),
}

# The same by index, which a GPU too rounds to 16 bits.
SCATTERED_SUMS = {
    "index_add": lambda x: x[:, 0].index_add(0, row_numbers(x).repeat(3), x[:, 1:].T.flatten()),
    "index_add_": lambda x: (
        x[:, :1].clone().index_add_(1, x.new_zeros(3).int(), x[:, 1:] * 2, alpha=0.5)[:, 0]
    ),
    "scatter_add": lambda x: x[:, :1].scatter_add(1, x.new_zeros(len(x), 3).long(), x[:, 1:])[:, 0],
    "scatter_add-rows": lambda x: x.T[:1].scatter_add(0, x.new_zeros(3, 1).long().expand(3, len(x)), x.T[1:])[
        0
    ],
    "scatter_reduce": lambda x: x[:, 0].scatter_reduce(
        0, each_element(x), x.flatten(), "sum", include_self=False
    ),
    "index_put": lambda x: (x * 0).index_put((row_numbers(x)[:, None], x.new_full([4], -1).long()), x, True)[
        :, 3
    ],
    "put": lambda x: (x[:, 0] * 0).put(each_element(x), x, True),
    "index-gradient": lambda x: gradient_of(lambda t: t[each_element(x)], x[:, 0], x.flatten()),
    "gather-gradient": lambda x: gradient_of(lambda t: t.gather(0, each_element(x)), x[:, 0], x.flatten()),
    "embedding": lambda x: gradient_of(lambda t: F.embedding(each_element(x), t), x[:, :1], x.view(-1, 1))[
        :, 0
    ],
}


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("way", ROW_SUMS | SCATTERED_SUMS)
def test_a_sum_is_rounded_once(device, way, name):
    values = near_ties(name)
    x = torch.tensor(values, device=device).to(getattr(torch, name))
    with exact(strict=True):
        found = (ROW_SUMS | SCATTERED_SUMS)[way](x)
    totals = [sum(oracle.exact(row)) for row in values]
    assert found.dtype == x.dtype and found.tolist() == [rounded(total, name) for total in totals]
    if x.itemsize == 2:
        assert found.tolist() != [rounded(rounded(total, "float32"), name) for total in totals]


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_16_bit_results_of_few_digits_and_any_size(device, name):
    """Whole numbers make many ties, and the scales reach subnormal results and overflows."""
    random, (digits, top) = np.random.default_rng(5), TYPES[name]
    scales = 2.0 ** random.choice([2 - top - digits, -top // 2 - 6, 0, top // 2 - 4, top - 7], (120, 1))
    x = torch.tensor(random.integers(-255, 256, (120, 4)) * scales).to(device, getattr(torch, name))
    rows = [oracle.exact(row) for row in x.double().cpu()]
    with exact(strict=True):
        found = [x.sum(1), x.mean(1), x.var(1), x.std(1), x.norm(dim=1), x.norm(1, 1), (x @ x.T).diag()]
        prefixes = x.cumsum(0)
    for row, *results in zip(rows, *(each.tolist() for each in found), strict=True):
        squares, variance = sum(v * v for v in row), oracle.variance(row, 1)
        values = (
            sum(row),
            sum(row) / 4,
            variance,
            oracle.root(variance),
            oracle.root(squares),
            sum(map(abs, row)),
        )
        assert results == [rounded(value, name) for value in (*values, squares)]
    assert prefixes.tolist() == [[rounded(total, name) for total in row] for row in np.cumsum(rows, 0)]


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_16_bit_results_for_any_strides_and_options(device, name):
    """Of such small whole numbers, a float64 result is on a tie only if the exact value is."""
    random, ops = np.random.default_rng(7), torch.ops.onefold
    for _ in range(150):
        shape, order = random.choice([1, 2, 5], 3), random.permutation(3).tolist()
        x, weights, mask = (
            torch.tensor(random.integers(0, 999, (3, *shape)), device=device)
            .float()
            .permute(0, *np.add(order, 1))
        )
        x, where = x.masked_fill(x > 950, math.nan), random.choice([None, True]) and mask > 200
        axes, op = order[: random.integers(1, 3)], random.choice(["sum", "mean", "var", "std"])
        offsets = torch.tensor(np.sort(random.integers(0, x.shape[axes[0]] + 1, 2)), device=device)
        for call in (
            partial(getattr(ops, op), x, axes, random.choice([None, True]) and weights, where, True, 0),
            partial(ops.cumsum, x, axes[0], offsets, bool(random.integers(2)), where, True),
        ):
            expected = [
                v if math.isnan(v) else rounded(v, name) for v in call(torch.float64).flatten().tolist()
            ]
            assert np.array_equal(
                call(getattr(torch, name)).double().flatten().cpu(), expected, equal_nan=True
            )


def test_16_bit_roots_means_and_gradients_just_past_a_tie(device):
    def bfloat16(*values):
        return torch.tensor(values, dtype=torch.bfloat16, device=device)

    with exact(strict=True):
        assert bfloat16(256, 16, 16, 1, 1e-10).norm().item() == 258  # the root of 257² and a little
        assert bfloat16(256, 16, 16, 1, 0).norm().item() == 256
        assert torch.tensor([7e4, -69e3], device=device).mean(dtype=torch.float16).item() == 500
        terms, target = bfloat16([-512], [-4], [-1e-10], [9]), torch.tensor([0, 0, 0, -100], device=device)
        assert F.nll_loss(terms[[0, 0, 1, 2, 3]], target[[0, 0, 1, 2, 3]], bfloat16(3)).item() == 258
    x = bfloat16(0, 0, 0, 0, 0).requires_grad_()
    upstream = torch.tensor([9, 1e-10, 1, 256, 7], device=device)
    prefixes = onefold.cumsum(x, offsets=[0, 4, 5], exclusive=True)
    assert torch.autograd.grad(prefixes, x, upstream)[0].tolist() == [258, 256, 256, 0, 0]
    product = onefold.matmul(x[None, :1], bfloat16([0, 1, 1, 1, 0]))
    assert torch.autograd.grad(product, x, upstream[None])[0][0] == 258


@pytest.mark.parametrize("length", [20_000, 300_000])
def test_a_16_bit_tie_of_a_long_line(device, length):
    x = torch.zeros(3, length, dtype=torch.bfloat16, device=device)
    x[:, 0], x[:, 7], x[:, -1] = 256, 1, x.new_tensor([1e-20, 0, -1e-20])
    with exact(strict=True):
        for found in x.sum(1), x @ x.new_ones(length), x.cumsum(1)[:, -1], x.norm(1, 1)[[0, 1, 1]]:
            assert found.tolist() == [258, 256, 256]


def test_moments_norms_and_bins(device):
    values = 1e7 + np.random.default_rng(1).integers(0, 9, 50)
    x, items = torch.tensor(values, dtype=torch.float32, device=device), oracle.exact(values)
    labels, cancelling = torch.tensor([1, 1, 1], device=device), x.new_tensor([1e30, 1, -1e30])
    with exact(strict=True):
        found = [*torch.var_mean(x), x.std(correction=0), torch.linalg.norm(x), *torch._foreach_norm([x], 1)]
        assert labels.bincount(cancelling).tolist() == [0, 1]
        assert cancelling.sum(dtype=torch.float64).item() == 1
    spread, squares = oracle.root(oracle.variance(items, 0)), oracle.root(sum(v * v for v in items))
    expected = oracle.variance(items, 1), sum(items) / 50, spread, squares, sum(items)
    assert [each.item() for each in found] == [rounded(value, "float32") for value in expected]


def test_a_bias_that_is_not_finite_stays_in_its_place(device):
    bias = torch.tensor([[0, -math.inf], [math.nan, 1], [math.inf, 2]], device=device)
    factors = ones(bias, 3, 2), ones(bias, 2, 2)
    for beta in 1, -2, 0:
        with exact(strict=True):
            found = torch.addmm(bias, *factors, beta=beta)
        torch.testing.assert_close(found, torch.addmm(bias, *factors, beta=beta), equal_nan=True)


def test_softmax_layer_norm_and_losses_ignore_the_order(device):
    torch.manual_seed(0)
    x, y = torch.randn(2, 64, 512, device=device)
    columns, rows = torch.randperm(512, device=device), torch.randperm(64, device=device)

    def results(x, y):
        x, target = x.clone().requires_grad_(), y.argmax(1)
        layers = [x.softmax(1), x.log_softmax(1), F.layer_norm(x, [512])]
        losses = [F.cross_entropy(x, target), F.mse_loss(x, y), F.huber_loss(x, y), F.l1_loss(x, y)]
        gradients = [torch.autograd.grad(each, x, y if each.ndim else None)[0] for each in layers + losses]
        return torch.stack(layers + gradients), torch.stack(losses)

    with exact(strict=True):
        (arrays, losses), (moved, again) = results(x, y), results(x[rows][:, columns], y[rows][:, columns])
    assert torch.equal(arrays[:, rows][..., columns], moved) and torch.equal(losses, again)
    torch.testing.assert_close((arrays, losses), results(x, y))


class GraphNetwork(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(2))

    def forward(self, x, edges):
        for layer in self.layers:
            x = layer(x + torch.zeros_like(x).index_add_(0, edges[1], x[edges[0]]) * 0.125).relu()
        return x


def trained(kind, device, threads):
    """With a squared loss, and a rate and sizes that are powers of two, every elementwise step is IEEE's."""
    torch.manual_seed(0)
    x, y = torch.randn(2, 1024, 64).to(device)
    inputs = [x, torch.randint(1024, (2, 2048)).to(device)] if kind == "graph" else [x]
    model = (
        GraphNetwork(64)
        if kind == "graph"
        else nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 64))
    )
    optimizer, losses = torch.optim.SGD(model.to(device).parameters(), 0.5), []
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with exact(strict=True):
            for _ in range(200):
                optimizer.zero_grad()
                losses.append(F.mse_loss(model(*inputs), y))
                losses[-1].backward()
                optimizer.step()
    finally:
        torch.set_num_threads(before)
    assert losses[-1] < losses[0]
    return nn.utils.parameters_to_vector(model.parameters()).cpu()


@pytest.mark.parametrize("kind", ["relu", "graph"])
def test_training_repeats_on_any_threads_and_device(device, kind):
    expected = trained(kind, "cpu", 1)
    for threads in 2, 3:
        assert torch.equal(trained(kind, device, threads), expected)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("name", ["float32", "bfloat16"])
def test_a_transformers_logits_are_the_same_in_any_batch(device, mode, name, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(torch.backends.mha, "get_fastpath_enabled", lambda: False)
    block = nn.TransformerEncoderLayer(24, 2, 40, batch_first=True)
    model = nn.Sequential(nn.Embedding(50, 24), nn.TransformerEncoder(block, 2), nn.Linear(24, 50))
    model, tokens = model.to(device, getattr(torch, name)).eval(), torch.randint(50, (9, 7), device=device)
    with mode(), exact(strict=True), nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
        logits = [model(tokens[:size])[:1] for size in (1, 2, 9)] + [model(tokens.flip(0))[-1:]]
    assert all(torch.equal(each, logits[0]) for each in logits)


def test_a_checkpoint_recomputes_the_same_bits(device):
    from torch.utils.checkpoint import checkpoint

    layer, x = nn.Linear(8, 8).to(device), torch.randn(3, 5, 8, device=device).transpose(0, 1)
    with exact(strict=True):
        results = layer(x).square(), checkpoint(lambda x: layer(x).square(), x, use_reentrant=False)
        assert torch.equal(*(torch.autograd.grad(each.sum(), layer.weight)[0] for each in results))


def total(x):
    return (x[None] @ ones(x, 3, 1)).sum()


@pytest.mark.filterwarnings("ignore")
def test_transforms_traces_and_compiled_functions_are_covered(device):
    from torch.fx.experimental.proxy_tensor import make_fx

    x = torch.tensor([1e30, 1, -1e30], device=device)
    torch.compiler.reset()
    compiled = torch.compile(total, backend="aot_eager")
    compiled(x)
    with exact(strict=True):
        assert compiled(x) == torch.compile(lambda x: total(x) * 1, backend="aot_eager")(x) == 1
        assert torch.vmap(total)(x.expand(2, 3)).tolist() == [1, 1]
        assert torch.func.jvp(total, (x,), (x,))[1] == 1
        assert torch.func.grad(lambda scale: total(x * scale))(ones(x, 1)) == 1
        assert onefold.sum(x) == onefold.sum(x.clone().requires_grad_()) == 1
        graph = make_fx(total, tracing_mode="symbolic")(x)
    assert graph(x) == 1


def test_leaving_restores_everything():
    x, layer = torch.tensor([1e30, 1, -1e30]), nn.Linear(8, 8)
    strided, found = torch.randn(3, 5, 8).transpose(0, 1), []
    before = x.cumsum(0), layer(strided)
    with pytest.raises(KeyError), exact():
        with exact(strict=True):
            assert x.cumsum(0)[2] == 1
        assert x.cumsum(0)[2] == 1
        other = threading.Thread(target=lambda: found.append(x.cumsum(0)[2]))
        other.start()
        other.join()
        raise KeyError
    assert found == [0] and torch.equal(x.cumsum(0), before[0]) and torch.equal(layer(strided), before[1])
    assert torch._C._len_torch_dispatch_stack() == 0
    assert "aten.linear" in torch.export.export(layer, (strided,)).graph_module.code


OVERLAPS = {
    "index_add": lambda x, index: x.index_add_(0, index, x[1:3]),
    "index_add of itself": lambda x, index: x[:2].index_add_(0, index, x[:2]),
    "index_add into its source": lambda x, index: torch.index_add(x[2:], 0, index, x[:2], out=x[:2]),
    "scatter_add": lambda x, index: x.scatter_add_(0, index, x[1:3]),
    "scatter_reduce": lambda x, index: x.scatter_reduce_(0, index, x[1:3], "sum"),
    "index_put": lambda x, index: x.index_put_((index,), x[1:3], True),
    "put": lambda x, index: x.put_(index, x[1:3], True),
    "cumsum": lambda x, index: torch.cumsum(x[:3], 0, out=x[1:]),
    "cumsum into a target that grows": lambda x, index: torch.cumsum(x[1:], 0, out=x[:1]),
}


@pytest.mark.parametrize("call", OVERLAPS.values(), ids=OVERLAPS)
def test_an_overlap_that_pytorch_refuses_is_refused(device, call):
    x, index = torch.arange(4.0, device=device), torch.arange(2, device=device)
    for block in (
        exact(strict=True),
        *[nullcontext()] * (device == "cpu"),
    ):  # its cumsum on a GPU does not look
        with block, pytest.raises(RuntimeError, match="single memory location"):
            call(x, index)
    assert x.tolist() == [0, 1, 2, 3]


def test_parts_of_one_tensor_that_lie_apart_are_taken(device):
    x, index = torch.arange(4.0, device=device), torch.arange(2, device=device)
    with exact(strict=True):
        assert x[:2].index_add_(0, index, x[2:]).tolist() == [2, 4]
        assert x[::2].index_add_(0, index, x[1::2]).tolist() == [6, 5]
        assert torch.cumsum(x, 0, out=x[:]).tolist() == [6, 10, 15, 18]
        assert torch.cumsum(x, 0, out=x[:2]).tolist() == [6, 16, 31, 49]


def test_a_wrong_call_is_still_an_error(device):
    x, index = torch.ones(2, 3, device=device), torch.tensor([[0, 3]], device=device)
    with exact(strict=True):
        for call in (
            lambda: x @ x,
            lambda: x.mm(x.T.double()),
            lambda: x.sum(2),
            lambda: x.sum((0, 0)),
            lambda: x.long().mean(),
            lambda: torch.addmm(x, x, x.T),
            lambda: x.index_add(0, index[0], x[:1]),
            lambda: F.layer_norm(x, [2]),
            lambda: x.index_put((index[0] * 0, index.new_zeros(3)), x[0, 0], True),
            lambda: torch.addmm(x[:, :2], x, x.T, alpha=1e39),
        ):
            with pytest.raises((RuntimeError, IndexError)) as caught:
                call()
            assert not isinstance(caught.value, NotCoveredError)
        for call in (
            lambda: x.index_add_(0, index[0], x + 1),
            lambda: x.scatter_add_(1, index, x + 1),
            lambda: x.index_put_((index * 0, index), x[0, 0] + 1, True),
            lambda: x.index_put_((index * 0 + 1, -index - 1), x[0, 0] + 1, True),
        ):
            with pytest.raises(IndexError, match="out of range"):
                call()
    assert x.tolist() == [[1] * 3] * 2


@pytest.mark.filterwarnings("ignore::onefold.torch.NotCoveredWarning")
def test_the_manuals_examples_run():
    text = (ROOT / "docs/pytorch.md").read_text().replace("```", "") + "\n" + exact.__doc__
    examples = doctest.DocTestParser().get_doctest(
        text, {"onefold": onefold, "torch": torch}, "pytorch", None, 0
    )
    try:
        failed, attempted = doctest.DocTestRunner().run(examples)
    finally:
        torch.backends.mha.set_fastpath_enabled(True)
    assert attempted > 0 and failed == 0


def test_the_example_program(device, capsys):
    runpy.run_path(ROOT / "examples/repeatable_training.py")["main"](device)
    default, ours = capsys.readouterr().out.splitlines()
    assert default.endswith("weights differ") and ours == "Exact sums: the weights agree"
