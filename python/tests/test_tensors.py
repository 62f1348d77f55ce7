"""Tensors with no real storage are refused by name; so are traced and dual ones, where no operator serves."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from libraries import library_named

import onefold

torch = pytest.importorskip("torch")
forward_ad = torch.autograd.forward_ad

# Each takes the tensor under test, of three float32, and a plain one like it.
ROUTES = {
    "shortcut": lambda t, plain: onefold.max(t),
    "axis": lambda t, plain: onefold.skew(t, 0),
    "second": lambda t, plain: onefold.cov(plain, t),
    "weights": lambda t, plain: onefold.histogram(plain, 2, (0, 1), weights=t),
    "q": lambda t, plain: onefold.quantile(plain, t),
    "summary": lambda t, plain: onefold.Summary().add(t),
    "list": lambda t, plain: onefold.sum([t]),
    "pairs": lambda t, plain: onefold.pairwise(plain, t),
    "out": lambda t, plain: onefold.sum(plain, (), out=t),
    "pairs-out": lambda t, plain: onefold.pairwise(plain, out=t),
}


@pytest.fixture(params=["torch", "torch-cuda"])
def plain(request):
    tensor = torch.ones(3, device=library_named(request.param).device)
    yield tensor
    assert onefold.sum(tensor).item() == 3  # which a GPU could not give after an illegal access


@pytest.fixture(params=ROUTES)
def route(request, plain):
    return lambda tensor: ROUTES[request.param](tensor, plain)


@pytest.mark.parametrize("offset", [0, 2])
def test_a_zero_tensor(route, plain, offset):
    x = torch.ones(3 + offset, device=plain.device, requires_grad=True)
    (zeros,) = torch.autograd.grad(torch.sgn(x).sum(), x)
    with pytest.raises(TypeError, match="zero tensor"):
        route(zeros[offset:])
    assert onefold.sum(zeros.clone()).item() == 0


@pytest.mark.parametrize("bytes_left", [0, 16])
def test_storage_that_was_freed_or_shrunk(route, plain, bytes_left):
    tail = torch.ones(5, device=plain.device)[2:]
    tail.untyped_storage().resize_(bytes_left)
    with pytest.raises(TypeError, match="freed or shrunk"):
        route(tail)


def test_a_fake_tensor_or_mode(route, plain):
    mode = torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True)
    with pytest.raises(TypeError, match="FakeTensor"):
        route(mode.from_tensor(plain))
    real = plain.clone()
    with mode, pytest.raises(TypeError, match="FakeTensor"):
        route(real)


class Sharded(torch.Tensor):
    """Made as distributed tensors are: a shape, and the elements somewhere else."""

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        raise NotImplementedError


def test_a_wrapper_or_meta_tensor(route, plain):
    with pytest.raises(TypeError, match="Sharded"):
        route(torch.Tensor._make_wrapper_subclass(Sharded, (3,), device=plain.device))
    with pytest.raises(TypeError, match="meta"):
        route(plain.to("meta"))


@pytest.mark.parametrize("pre_dispatch", [False, True])
def test_a_trace(route, plain, pre_dispatch):
    from torch.fx.experimental.proxy_tensor import make_fx

    with pytest.raises(TypeError, match="being traced"):
        make_fx(route, pre_dispatch=pre_dispatch)(plain.clone())


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_a_torchscript_trace(plain):
    with pytest.raises(TypeError, match="being traced"):
        torch.jit._get_trace_graph(lambda t: onefold.max(t) + t, (plain,))


def test_a_symbolic_trace():
    with pytest.raises(TypeError, match="being traced"):
        torch.fx.symbolic_trace(lambda t: onefold.sum(t))


def test_a_transform(route, plain):
    for transformed in (
        lambda: torch.func.vmap(route)(plain.repeat(2, 1)),
        lambda: torch.func.functionalize(route)(plain.clone()),
        lambda: torch.func.grad(route)(plain.clone()),
    ):
        with pytest.raises(TypeError, match="traced by a transform"):
            transformed()


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_a_dual_tensor(route, plain):
    with forward_ad.dual_level(), torch.no_grad():
        dual = forward_ad.make_dual(plain.clone(), plain)
        with pytest.raises(TypeError, match="dual"):
            route(dual)
        assert onefold.sum(dual.detach()).item() == 3


class Tagged(torch.Tensor):
    pass


@pytest.mark.parametrize("dtype", ["bool", "int16", "bfloat16", "float64"])
def test_the_shorter_way_gives_what_the_general_one_does(plain, dtype):
    x = (9 * torch.randn(3, 4, 5, generator=torch.Generator().manual_seed(1))).to(
        plain.device, getattr(torch, dtype)
    )
    x[0, 1, 2] = torch.nan if x.is_floating_point() else 0
    names = ["sum", "mean", "var", "norm", "min", "argmax", "ptp", "skew", "any", "count_nonzero"]
    for name, view, axis, flag in product(names, (x, x.mT[1:]), (None, -1, (2, 0), ()), (False, True)):
        call = partial(getattr(onefold, name), view, axis=axis, keepdims=flag, skip_nan=flag)
        torch.testing.assert_close(
            call(), call(where=True), rtol=0, atol=0, equal_nan=True, check_stride=True
        )
    assert onefold.var(x[1], 1, ddof=1).equal(onefold.var(x[1], 1, ddof=1, where=True))
    for axis, error in (3, np.exceptions.AxisError), ((0, -3), ValueError), (1.0, TypeError):
        with pytest.raises(error, match="axis"):
            onefold.mean(x, axis)


def test_what_does_no_harm_is_taken(plain):
    from torch.utils.flop_counter import FlopCounterMode

    for mode in torch.device("cpu"), torch.inference_mode(), FlopCounterMode(display=False):
        with mode:
            assert onefold.sum(plain).item() == 3
    assert onefold.sum(plain.as_subclass(Tagged)).item() == 3
    assert onefold.sum(plain[3:]).item() == onefold.sum(plain.new_empty(0)).item() == 0


@pytest.mark.filterwarnings("ignore")
def test_compiled_code_calls_with_each_input(plain):
    compiled = torch.compile(lambda t: onefold.max(t * 2) + onefold.sum(t.int()), backend="aot_eager")
    assert [compiled(plain * value).item() for value in (1, 5)] == [5, 25]
