"""onefold's functions under PyTorch's autograd, forward mode, transforms, traces and compiler."""

import array
import math
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import onefold

torch = pytest.importorskip("torch")

from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")

LABELS, OFFSETS, MASK = [2, 0, -1, 2, 0], [1, 3, 3, 5], [True, False, True, True, True]


def holed(x):
    return x.masked_fill(torch.arange(x.shape[-1], device=x.device) == 1, math.nan)


def by_label(op, **options):
    return lambda x: onefold.group_reduce(x, LABELS, op, 4, axis=1, **options)[:, ::2], (2, 5)


def between(metric, **options):
    return lambda x, y: onefold.cdist(x, y, metric, **options), (2, 3), (3, 3)


# A function, and the shapes of its inputs.
CASES = {
    "sum": (lambda x: onefold.sum(x), (2, 3)),
    "sum-axes": (lambda x: onefold.sum(x, (-1, 0), keepdims=True), (2, 1, 3)),
    "sum-scalar": (lambda x: onefold.sum(x), ()),
    "sum-weights": (lambda x, w: onefold.sum(x, 0, weights=w, where=MASK), (2, 5), (2,)),
    "nansum": (lambda x, w: onefold.nansum(holed(x), weights=w), (2, 3), (3,)),
    "mean": (lambda x: onefold.mean(x, 1), (2, 3)),
    "mean-where": (lambda x: onefold.mean(x, 1, where=MASK), (2, 5)),
    "average": (lambda x, w: torch.stack(onefold.average(x, (2, 0), w, True)), (2, 2, 3), (3, 2)),
    "var": (lambda x: onefold.var(x, 0, ddof=1), (3, 2)),
    "var-weights": (lambda x, w: onefold.var(x, 1, weights=w, ddof=1), (2, 3), (3,)),
    "std-weights": (lambda x, w: onefold.nanstd(holed(x), weights=w), (2, 3), (2, 1)),
    "norm": (lambda x: onefold.norm(x), (2, 3)),
    "norm1": (lambda x: onefold.norm(x - 1, 1, axis=0), (2, 3)),
    "norm-inf": (lambda x: onefold.norm(holed(1 - x), math.inf, axis=1, skip_nan=True), (2, 3)),
    "dot": (lambda x, y: onefold.dot(holed(x), y, skip_nan=True), (3,), (3,)),
    "dot-list": (lambda x: onefold.dot(x, [0.1, 2, 3]), (3,)),
    "vecdot": (lambda x, y: onefold.vecdot(x, y, axis=0), (3, 2, 1), (3, 2)),
    "matmul": (onefold.matmul, (2, 3), (3, 2)),
    "matmul-batches": (onefold.matmul, (2, 1, 1, 2), (2, 2, 2)),
    "matmul-vectors": (lambda x, y: onefold.matmul(x, onefold.matmul(y, x)), (2,), (2, 2)),
    "cumsum": (lambda x: onefold.nancumsum(holed(x)), (2, 3)),
    "cumsum-segments": (lambda x: onefold.cumsum(x, 1, offsets=OFFSETS, exclusive=True, where=MASK), (2, 5)),
    **{f"groups-{op}": by_label(op) for op in ("sum", "mean", "var", "std", "norm", "min", "max")},
    "groups-flat": (
        lambda x, w: onefold.group_reduce(x, [[0, 1, 0], [1, -1, 0]], "var", 2, weights=w),
        (2, 3),
        (3,),
    ),
    "segments": (lambda x: onefold.segment_reduce(x, OFFSETS), (6, 2)),
    "segments-mean": (lambda x, w: onefold.segment_reduce(x, [1, 3, 5], "mean", weights=w), (6,), (6,)),
    "index_add": (lambda x, y: onefold.index_add(x, [1, 1, 0], y, axis=-1), (2, 3), (2, 3)),
    "index_add-number": (lambda x, y: onefold.index_add(x, [1, 1, 0], y), (3, 2), ()),
    "pdist": (onefold.pdist, (4, 2)),
    "pdist-cosine": (lambda x: onefold.pdist(x, "cosine"), (3, 3)),
    "pdist-haversine": (lambda x: onefold.pdist(x, "haversine"), (3, 2)),
    "cdist-minkowski": between("minkowski", p=3),
    **{
        f"cdist-{name}": between(name)
        for name in (
            "L2",
            "sqeuclidean",
            "cityblock",
            "chebyshev",
            "correlation",
            "canberra",
            "braycurtis",
            "dot",
        )
    },
}


def inputs_for(shapes, device, dtype=torch.float64, batch=()):
    random = torch.Generator().manual_seed(len(shapes))
    made = (torch.rand((*batch, *shape), generator=random, dtype=dtype) + 0.5 for shape in shapes)
    return [x.to(device).requires_grad_() for x in made]


@pytest.fixture(params=CASES)
def case(request, device):
    function, *shapes = CASES[request.param]
    return function, inputs_for(shapes, device)


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)


def with_gradients(function, inputs):
    result = function(*inputs)
    return result, torch.autograd.grad(result, inputs, result.detach().cos())


class Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.seen.append((func, args))
        return func(*args, **kwargs or {})


def test_an_operator_gives_the_bits_of_the_plain_call(case):
    function, inputs = case
    for typed in inputs, [x.float() for x in inputs], [x.bfloat16() for x in inputs]:
        result = function(*typed)
        assert result.requires_grad
        assert_same(result, function(*(x.detach() for x in typed)))
        assert [x.dtype for x in torch.autograd.grad(result, typed, result.detach())] == [
            x.dtype for x in typed
        ]


def test_gradcheck_to_the_second_order(case):
    checks = {"check_forward_ad": True, "check_batched_grad": True, "check_batched_forward_grad": True}
    assert torch.autograd.gradcheck(*case, **checks)
    assert torch.autograd.gradgradcheck(*case, check_fwd_over_rev=True, fast_mode=True)


def test_the_hessian_is_the_same_in_every_mode(case):
    function, (x, *others) = case

    def loss(x):
        return function(x, *others).sin().sum()

    forward, reverse = torch.func.jacfwd, torch.func.jacrev
    expected = torch.autograd.functional.hessian(loss, x)
    for outer, inner in (forward, forward), (forward, reverse), (reverse, forward), (reverse, reverse):
        torch.testing.assert_close(outer(inner(loss))(x), expected)


def test_derivatives_make_no_sum_of_pytorchs(case):
    function, inputs = case
    with Calls() as calls:
        result = function(*inputs)
        first = torch.autograd.grad(result, inputs, result.sin(), create_graph=True)
        torch.autograd.grad(first, inputs, first)
        torch.func.jvp(function, tuple(inputs), tuple(inputs))
    sumless_test = onefold.torch._sumless.sumless_test
    own = [(func, arguments) for func, arguments in calls.seen if func.namespace == "aten"]
    assert [func for func, arguments in own if not sumless_test(func)(arguments, {})] == []


def test_vmap_over_any_inputs(case, device):
    function, inputs = case
    batches = inputs_for([x.shape for x in inputs], device, batch=[2])
    for chosen in {(0,), (len(inputs) - 1,), tuple(range(len(inputs)))}:
        given = [batches[k].movedim(0, -1) if k in chosen else x for k, x in enumerate(inputs)]
        each = [
            function(*(batches[k][b] if k in chosen else x for k, x in enumerate(inputs))) for b in range(2)
        ]
        in_dims = tuple(-1 if k in chosen else None for k in range(len(inputs)))
        assert_same(torch.vmap(function, in_dims)(*given), torch.stack(each))


def test_shapes_without_data(case):
    function, inputs = case
    for dtype in torch.float16, torch.float64:
        expected = function(*(x.to(dtype) for x in inputs))
        found = function(*(x.to("meta", dtype) for x in inputs))
        assert (found.shape, found.dtype, found.is_meta) == (expected.shape, expected.dtype, True)


def test_make_fx_records_the_call_and_its_gradients(case):
    function, inputs = case
    graph = make_fx(lambda *given: with_gradients(function, given))(*(x * 0.7 for x in inputs))
    assert "onefold" in graph.code
    assert_same(graph(*inputs), with_gradients(function, inputs))


def test_compiling_gives_one_graph(case):
    function, inputs = case
    torch.compiler.reset()
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True)
    assert_same(with_gradients(compiled, inputs), with_gradients(function, inputs))


def test_opcheck_of_every_operator(device):
    with Calls() as calls:
        for function, *shapes in CASES.values():
            inputs = inputs_for(shapes, device)
            with_gradients(function, inputs)
            result = function(*inputs)
            torch.autograd.grad(result, inputs, result, create_graph=True)
    samples = {func: arguments for func, arguments in calls.seen if func.namespace == "onefold"}
    registered = {name for name in torch._C._dispatch_get_all_op_names() if name.startswith("onefold::")}
    assert {func.name() for func in samples} == registered
    for func, arguments in samples.items():
        has_derivative = func is not torch.ops.onefold.point_gradient.default
        fresh = [
            x.detach().clone().requires_grad_(has_derivative and x.is_floating_point())
            if torch.is_tensor(x)
            else x
            for x in arguments
        ]
        torch.library.opcheck(func, tuple(fresh))


def network(x, weight, labels):
    hidden = onefold.matmul(x, weight).relu_()
    pooled = onefold.group_reduce(onefold.cumsum(hidden, 0), labels, "mean", 3, axis=0)
    return onefold.std(onefold.pdist(pooled), dtype="float64") + onefold.mean(x)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_one_compilation_serves_all_sizes(device, backend):
    torch.compiler.reset()
    compiled = torch.compile(network, backend=backend, fullgraph=True, dynamic=True)
    for rows, stance in (7, "default"), (12, "fail_on_recompile"):
        inputs, labels = inputs_for([(rows, 4), (4, 5)], device), torch.arange(rows, device=device) % 3
        with torch.compiler.set_stance(stance):
            found = with_gradients(partial(compiled, labels=labels), inputs)
        torch.testing.assert_close(found, with_gradients(partial(network, labels=labels), inputs))


def test_sizes_that_the_data_decides_compile_with_their_gradients(device):
    def call(x, weight, labels):
        chosen = onefold.matmul(x[labels != 1], weight)
        pooled = onefold.group_reduce(onefold.cumsum(chosen, 0), labels[labels != 1] // 2, "mean", axis=0)
        return onefold.var(pooled) + onefold.mean(onefold.cdist(pooled, chosen))

    torch.compiler.reset()
    inputs, labels = inputs_for([(5, 2), (2, 3)], device), torch.tensor([0, 1, 2, 2, 0], device=device)
    compiled = torch.compile(call, backend="aot_eager", fullgraph=True)
    assert_same(*(with_gradients(partial(each, labels=labels), inputs) for each in (compiled, call)))


def test_export_and_a_number_of_groups_that_the_labels_decide(device):
    class Pool(torch.nn.Module):
        def forward(self, x, labels):
            return onefold.group_reduce(x, labels, "mean")

    x, labels = torch.arange(4.0, device=device), torch.tensor([[0, 0, 1, 1], [2, 0, 2, 1]], device=device)
    exported = torch.export.export(Pool(), (x, labels[0])).module()
    assert exported(x, labels[1]).tolist() == [1, 3, 1]


def test_vmap_over_labels(device):
    x = torch.tensor([1.0, 2.0, 4.0], device=device)
    labels = torch.tensor([[0, 0, 1], [1, 0, 1]], device=device)
    gradient = torch.func.grad(lambda x, labels: onefold.group_reduce(x, labels, "mean", 2)[0])
    assert torch.vmap(gradient, (None, 0))(x, labels).tolist() == [[0.5, 0.5, 0], [0, 1, 0]]
    assert torch.vmap(lambda index: onefold.index_add(x, index, x))(labels).tolist() == [[4, 6, 4], [3, 7, 4]]
    assert torch.vmap(lambda ends: onefold.segment_reduce(x, ends))(labels.sort()[0]).tolist() == [
        [0, 1],
        [1, 0],
    ]
    with pytest.raises(ValueError, match="need groups"):
        torch.vmap(lambda labels: onefold.group_reduce(x, labels))(labels)


def test_a_gradient_by_any_keys(device):
    x = torch.ones(3, device=device, requires_grad=True)
    for keys in ["b", "a", "b"], torch.tensor([7.5, 2, 7.5], device=device):
        assert torch.autograd.grad(onefold.group_by(x, keys, "mean")[1][1], x)[0].tolist() == [0.5, 0, 0.5]


@pytest.mark.filterwarnings("ignore")
def test_a_compiled_call_with_no_operator_goes_the_plain_way():
    def call(x):
        return (
            onefold.sum(x * 2, weights=array.array("b", [1, 0, 1]))
            + onefold.mean(x, threads=1)
            + onefold.dot(x.int(), x.int())
        )

    torch.compiler.reset()
    assert torch.compile(call, backend="aot_eager")(torch.tensor([1.0, 2, 3])) == 24
    counted = torch.compile(lambda x: onefold.group_reduce(x, x, "sum", x.max() + 2), backend="aot_eager")
    assert counted(torch.tensor([1, 1])).tolist() == [0, 2, 0]


def test_gradients_are_exact_sums(device):
    def gradient_of(function, shape, upstream):
        x = torch.ones(shape, device=device, requires_grad=True)
        result = function(x)
        return torch.autograd.grad(result, x, upstream.view(result.shape))[0].flatten()[0].item()

    cancelling, ones = torch.tensor([1e30, 1, -1e30], device=device), torch.ones(3, 1, device=device)
    assert gradient_of(lambda x: onefold.matmul(ones, x), (1, 1), cancelling) == 1
    assert gradient_of(lambda x: onefold.matmul(ones[:, None], x), (1, 1), cancelling) == 1
    assert gradient_of(lambda x: onefold.vecdot(ones, x), 1, cancelling) == 1
    assert gradient_of(lambda x: onefold.sum(ones, 1, weights=x), 1, cancelling) == 1
    assert gradient_of(onefold.cumsum, 3, cancelling) == 1
    assert gradient_of(lambda x: onefold.index_add(ones, [0, 1, 2], x), (), cancelling) == 1
    assert gradient_of(lambda x: onefold.cdist(x, ones - 1), (1, 1), cancelling) == 1


def test_gradients_far_from_zero_and_at_corners(device):
    def gradient_of(function, values):
        x = torch.tensor(values, dtype=torch.float64, device=device, requires_grad=True)
        return torch.autograd.grad(function(x).sum(), x)[0].tolist()

    assert gradient_of(onefold.var, [1e15 + 1, 1e15 + 2, 1e15 + 4]) == pytest.approx([-8 / 9, -2 / 9, 10 / 9])
    assert gradient_of(onefold.norm, [3e-310, 4e-310]) == pytest.approx([0.6, 0.8])
    assert gradient_of(onefold.pdist, [[1e15, 0], [1e15 + 3, 4]]) == [[-0.6, -0.8], [0.6, 0.8]]
    for function in onefold.std, onefold.norm, onefold.pdist, lambda x: onefold.var(x, 1, ddof=1):
        assert gradient_of(function, [[0], [0]]) == [[0], [0]]
    assert gradient_of(lambda x: onefold.group_reduce(x, [0, 0, -1], "max"), [2, 2, math.nan]) == [
        0.5,
        0.5,
        0,
    ]
    assert gradient_of(onefold.var, [1e300, -1e300, 1])[2] == pytest.approx(4 / 9)
    for op in "norm", "std", "max", "norm_inf":
        with_a_nan = partial(onefold.group_reduce, labels=[0, 0, 0], op=op, where=[True, True, False])
        assert np.array_equal(
            gradient_of(with_a_nan, [math.nan, 1, 2]), [math.nan, math.nan, 0], equal_nan=True
        )
    assert gradient_of(onefold.pdist, [[1, 2]]) == [[0, 0]]
    assert gradient_of(onefold.mean, []) == gradient_of(lambda x: onefold.cumsum(x.half()[None], 1), []) == []


def test_the_gradient_of_many_distances_comes_in_chunks(device):
    (x,) = inputs_for([(300, 7)], device)
    torch.testing.assert_close(with_gradients(onefold.pdist, [x]), with_gradients(torch.pdist, [x]))
    moved = [
        torch.func.jvp(onefold.pdist, (x,), (x.sin(),))[1],
        torch.func.jvp(onefold.cdist, (x, x), (x.sin(),) * 2)[1],
    ]
    torch.testing.assert_close(moved[0], moved[1][*torch.triu_indices(300, 300, 1)])


def test_a_sum_keeps_nothing_alive(device):
    x = torch.ones(3, 2, device=device, requires_grad=True)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: saved.append(tensor.dtype), print):
        onefold.mean(
            onefold.group_reduce(onefold.index_add(x, [0, 0, 1], onefold.cumsum(x, 0)), [0, 0, 1], axis=0)
        )
    assert saved == [torch.int64] * 2


def test_integers_and_numpy_arrays_beside_a_gradient():
    x = torch.ones(2, requires_grad=True)
    result = onefold.dot(x, np.array([0.1, 2])) + onefold.sum(torch.tensor([1, 2]), weights=x)
    assert result.dtype == torch.float64
    assert torch.autograd.grad(result, x)[0].tolist() == pytest.approx([1.1, 4])
    assert torch.vmap(lambda row: onefold.sum(row, 0))(torch.tensor([[1, 2], [3, 4]])).tolist() == [3, 7]


@pytest.mark.parametrize(
    "call",
    [
        lambda x: onefold.median(x),
        lambda x: onefold.max(x),
        lambda x: onefold.sum(x, 0, out=x.new_empty(2)),
        lambda x: onefold.sum(x, threads=1),
        lambda x: onefold.pdist(x, box=1),
        lambda x: onefold.group_reduce(x, [0, 0], "skew", axis=0),
        lambda x: onefold.cov(x),
    ],
)
def test_a_call_with_no_operator_refuses_a_gradient(device, call):
    with pytest.raises(RuntimeError, match="requires a gradient, and onefold has no operator"):
        call(torch.ones(2, 2, device=device, requires_grad=True))


@pytest.mark.filterwarnings("ignore")
def test_bad_input_is_named(device):
    x = torch.ones(2, 3, device=device, requires_grad=True)
    for call, error, words in [
        (lambda: onefold.sum(x.to_sparse()), TypeError, "sparse"),
        (lambda: onefold.matmul(x, x.detach().T.to_sparse()), TypeError, "sparse"),
        (lambda: onefold.sum(x * 1j), TypeError, "complex"),
        (lambda: onefold.sum(torch.nested.as_nested_tensor([x, x[:1]])), TypeError, "nested"),
        (lambda: onefold.sum(torch.nested.as_nested_tensor([x], layout=torch.jagged)), TypeError, "Nested"),
        (lambda: onefold.sum(x, 2), ValueError, "out of bounds"),
        (lambda: onefold.sum(x, (0, -2)), ValueError, "repeated"),
        (lambda: onefold.sum(x, dtype=torch.bfloat16), TypeError, "float32 or float64"),
        (lambda: onefold.mean(x, 0, weights=[1, 2, 3]), ValueError, "does not broadcast"),
        (lambda: onefold.matmul(x, x), ValueError, "a row has 3 elements"),
        (lambda: onefold.pdist(x, nonsense=None), TypeError, "nonsense"),
        (lambda: onefold.dot(x, x), ValueError, "two vectors"),
        (lambda: onefold.group_reduce(x, [0, 5], groups=2, axis=0), ValueError, "outside"),
        (lambda: onefold.vecdot(x, x.to("meta")), ValueError, "meta"),
    ]:
        with pytest.raises(error, match=words):
            call()


def test_imports_happen_only_when_needed():
    program = """
import sys, onefold
assert "torch" not in sys.modules and not hasattr(onefold, "tensorflow")
import torch
onefold.sum(torch.ones(3))
version, torch.__version__ = torch.__version__, "2.9.1"
assert onefold._tensors.operators_for(torch.ones(3, requires_grad=True)) is None
torch.__version__ = version
assert "onefold.torch" not in sys.modules
assert torch.compile(onefold.sum, backend="eager", fullgraph=True)(torch.ones(3)) == 3
"""
    subprocess.run([sys.executable, "-c", program], check=True)
