"""The switch never seems to cover more than it does: whatever else may sum is reported."""

import re
import warnings
from itertools import islice

import pytest

import onefold

torch = pytest.importorskip("torch")
nn, F, aten = torch.nn, torch.nn.functional, torch.ops.aten

from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402
from torch.utils._pytree import tree_leaves, tree_map_only  # noqa: E402

from onefold.torch import NotCoveredError, NotCoveredWarning, _coverage, _sumless, exact  # noqa: E402

RANDOM = torch.Generator().manual_seed(0)

quiet = pytest.mark.filterwarnings("ignore")


def test_an_operator_is_reported_once_by_name(device):
    layer, x = nn.Conv1d(2, 2, 3).to(device), torch.ones(1, 2, 5, device=device)
    with pytest.warns(NotCoveredWarning) as caught, exact() as switch:
        result = layer(x) + layer(x)
        result.sum().backward()
    assert switch.uncovered == ["aten.convolution", "aten.convolution_backward"]
    assert [str(each.message).split()[4] for each in caught] == [f"{name}:" for name in switch.uncovered]
    assert torch.equal(result, layer(x) * 2)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default", NotCoveredWarning)
        for _ in range(2):
            with exact():
                layer(x)
    assert len(caught) == 1


def test_strict_raises_in_either_pass_and_changes_nothing(device):
    x = torch.full((1, 1, 4, 4), 2.0, device=device, requires_grad=True)
    with exact(strict=True):
        with pytest.raises(NotCoveredError, match=r"aten\._scaled_dot_product_"):
            F.scaled_dot_product_attention(x, x, x)
        loss = F.max_pool2d(x, 2, 1).sum()
        with pytest.raises(NotCoveredError, match="max_pool2d_with_indices_backward"):
            loss.backward()
        with pytest.raises(NotCoveredError, match="cumprod_"):
            x.detach().cumprod_(2)
        with pytest.raises(NotCoveredError, match="batch_norm"):
            F.batch_norm(x * 2, x.detach()[0, 0, 0, :1], x.new_ones(1), training=True)
        with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
            F.scaled_dot_product_attention(x, x, x, is_causal=True).sum().backward()
    assert x.unique().tolist() == [2]


@torch.library.custom_op("tests::doubled", mutates_args=())
def doubled(x: torch.Tensor) -> torch.Tensor:
    return x * 2


@quiet
@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: (x * 1j).sum(), "aten.sum for torch.complex64"),
        (lambda x: x.sum(dtype=torch.complex64), "aten.sum for torch.complex64"),
        (lambda x: torch.sum(x, 0, out=x[0].double()), "aten.sum into another type"),
        (lambda x: x.var(correction=0.5), "aten.var for a correction"),
        (lambda x: x.prod(), "aten.prod"),
        (lambda x: x.scatter_reduce(0, x.long(), x, "prod"), "aten.scatter_reduce for reduce='prod'"),
        (doubled, "tests.doubled"),
        (lambda x: torch.ops.higher_order.cond(x.all(), torch.sum, torch.mean, (x,)), "higher_order.cond"),
    ],
)
def test_what_is_not_covered_runs_pytorchs_kernel(device, call, words):
    x = torch.ones(2, 2, device=device)
    with pytest.warns(NotCoveredWarning, match=words), exact():
        found = call(x)
    assert torch.equal(found, call(x))


@quiet
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_sparse_and_nested_tensors(device, mode):
    x = torch.ones(2, 2, device=device)
    repeated = torch.sparse_coo_tensor([[0, 0, 0], [1, 1, 1]], [1e8, 1, -1e8], (2, 2), device=device)
    strided, jagged = (
        torch.nested.nested_tensor([x, x[:1]], layout=each) for each in (torch.strided, torch.jagged)
    )
    for call, words in [
        (lambda: repeated @ x, "sparse_coo"),
        (lambda: x + repeated, "aten.add for the layout torch.sparse_coo"),
        (lambda: repeated.coalesce(), "coalesce"),
        (lambda: strided.softmax(-1), "softmax for a nested tensor"),
        (lambda: jagged.sum(-1), "aten.sum for a nested tensor"),
    ]:
        with mode(), pytest.warns(NotCoveredWarning, match=words), exact():
            call()
    with mode(), exact(strict=True):
        assert jagged.relu().is_nested and strided.relu().is_nested


@quiet
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_kernels_that_call_others_keep_conjugation_autocast_and_views(device, mode):
    torch.manual_seed(0)
    x, z = torch.randn(3, 3, device=device), torch.randn(3, 3, dtype=torch.complex128, device=device)

    def results():
        with mode(), torch.autocast(device, torch.bfloat16):
            products = (
                torch.einsum("ij,jk->ik", x, x),
                torch.inner(x, x),
                x.pinverse(),
                x.matrix_power(3),
                x.chunk(2)[0],
            )
            with nn.attention.sdpa_kernel(
                nn.attention.SDPBackend.MATH
            ):  # which works in float32 all the same
                attended = F.scaled_dot_product_attention(*[x[None] + 9] * 2, x[None]).float()
            return [attended, torch.linalg.vecdot(z, z), torch.fft.hfft(z), z.pinverse()], [
                each.dtype for each in products
            ]

    with exact():
        found, version = results(), x._version
        with mode():
            x.reshape(9).mul_(1)
    torch.testing.assert_close(found[0], results()[0], atol=0.01, rtol=0.01)
    expected = results()[1]
    expected[2] = torch.float32  # autocast does not reach into the kernel of pinverse, which is not covered
    assert found[1] == expected and x._version == version + 1


@quiet
def test_distributed_tensors(tmp_path):
    from torch.distributed.tensor import DTensor, Partial, Replicate, init_device_mesh
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=0, world_size=2, store=FakeStore())
    try:
        mesh = init_device_mesh("cpu", (2,))
        whole, partial = (
            DTensor.from_local(torch.ones(2), mesh, [each]) for each in (Replicate(), Partial())
        )
        with pytest.raises(TypeError, match="DTensor"):
            onefold.sum(whole.clone().requires_grad_())
        with pytest.warns(NotCoveredWarning, match="aten.sum for a DTensor"), exact() as switch:
            assert whole.relu().sum().to_local() == 2
            partial.relu()
            torch.distributed.all_reduce(torch.ones(2))
        assert {"_c10d_functional.all_reduce", "c10d.allreduce_"} < set(switch.uncovered)
    finally:
        torch.distributed.destroy_process_group()


@pytest.mark.parametrize("optimizer", ["SGD", "AdamW", "RMSprop"])
@pytest.mark.parametrize("foreach", [False, True])
def test_a_usual_training_step_reports_nothing(device, optimizer, foreach):
    with exact(strict=True), nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
        block = nn.TransformerEncoderLayer(8, 2, 8, activation="gelu", norm_first=True)
        model = nn.Sequential(nn.Embedding(9, 8, padding_idx=0), block, nn.Linear(8, 9)).to(device)
        tokens = torch.randint(9, (5, 3), device=device)
        logits = model(tokens)
        F.cross_entropy(logits.flatten(0, 1), tokens.flatten(), label_smoothing=0.1).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1, foreach=foreach)
        getattr(torch.optim, optimizer)(model.parameters(), foreach=foreach).step()
        assert 0 <= (logits.argmax(-1) == tokens).sum() <= tokens.bool().cumsum(0).prod() + 15
        assert "tensor" in repr(logits)


def most_terms(func, arguments, keywords):
    """The most elements of one input that any element of the result depends on. Two add in only one order."""

    def run(moved=None, place=0):
        def copy(x):
            fresh = x.clone(memory_format=torch.contiguous_format)
            if x is moved:
                fresh.view(-1)[place] *= 1 - 1e-9
            return fresh

        given, options = tree_map_only(torch.Tensor, copy, (arguments, keywords))
        torch.default_generator.manual_seed(0)
        result = func(*given, **options)
        floats = [x for x in tree_leaves(given if result is None else result) if is_float64(x)]
        return torch.cat([torch.empty(0), *(x.flatten().nan_to_num() for x in floats)])

    expected, most = run(), 0
    for x in filter(is_float64, tree_leaves(arguments)):
        changes = torch.zeros(len(expected) + 1)
        for place in range(min(x.numel(), 32)):
            changes[1:] += run(x, place) != expected
        most = max(most, changes.max().item())
    return most


def is_float64(x):
    return torch.is_tensor(x) and x.dtype == torch.float64


class Kernels(TorchDispatchMode):
    """Notes each kernel of PyTorch's that runs, and copies the arguments of those that are `wanted`."""

    def __init__(self, wanted):
        super().__init__()
        self.wanted, self.seen, self.calls = wanted, set(), []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.seen.add(func)
        if func.namespace == "aten" and self.wanted(func) and not _sumless.is_a_view(func):
            tensors = [x for x in tree_leaves(args) if torch.is_tensor(x)]
            is_dense = all(x.layout is torch.strided for x in tensors)
            if is_dense and any(is_float64(x) and x.numel() > 2 for x in tensors):
                self.calls.append((func, tree_map_only(torch.Tensor, distinct, (args, kwargs or {}))))
        return func(*args, **kwargs or {})


def distinct(x):
    """Equal elements would all seem to count in a maximum. These also lie in every function's domain."""
    return torch.rand(x.shape, dtype=x.dtype, generator=RANDOM) if is_float64(x) else x.clone()


def with_gradients(function, inputs):
    torch.default_generator.manual_seed(0)
    results = [x for x in tree_leaves(function()) if torch.is_tensor(x)]
    inputs, ends = ([x for x in each if torch.is_tensor(x) and x.requires_grad] for each in (inputs, results))
    upstream = [torch.rand(x.shape).to(x) for x in ends]
    gradients = torch.autograd.grad(ends, inputs, upstream, allow_unused=True) if inputs and ends else ()
    return [x for x in (*results, *gradients) if x is not None]


def steps_of(x):
    is_dense = x.layout is torch.strided and x.numel() > 0
    return is_dense and [step for step, length in zip(x.stride(), x.shape, strict=True) if length > 1]


@pytest.fixture
def sweep():
    before = torch.get_num_threads()
    torch.set_num_threads(1)  # since the others would only spin
    yield Sweep()
    torch.set_num_threads(before)


class Sweep:
    """Holds the switch to PyTorch's own results, and checks that no kernel that it lets pass does sum."""

    def __init__(self):
        self.replaced, self.tried, self.reported = set(), {}, set()

    def check(self, title, function, inputs):
        """Returns whether the call has an operator that the switch replaces."""
        with Kernels(lambda func: False) as own:
            expected = with_gradients(function, inputs)
        with Kernels(lambda func: len(self.tried.get(func, ())) < 2) as kernels, exact() as switch:
            found = with_gradients(function, inputs)
        self.reported.update(switch.uncovered)
        for func, call in kernels.calls:
            if str(func.overloadpacket) not in switch.uncovered and not re.search(
                "empty|resize", func.name()
            ):
                if title not in self.tried.setdefault(func, set()):
                    assert most_terms(func, *call) <= 2, f"{title}: {func} sums"
                self.tried[func].add(title)
        if replaced := set(filter(_coverage.replacement_for, own.seen)):
            torch.testing.assert_close(found, expected, equal_nan=True, msg=lambda text: f"{title}: {text}")
            assert list(map(steps_of, found)) == list(map(steps_of, expected)), title
        self.replaced |= replaced
        return bool(replaced)


def test_the_search_for_sums_finds_them():
    x, index = torch.rand(1, 4, 4, dtype=torch.float64), torch.zeros(4, dtype=torch.int64)
    assert most_terms(aten.sum.default, (x,), {}) == 16
    assert most_terms(aten.avg_pool2d.default, (x, [2, 2]), {}) == 4
    assert most_terms(aten.index_put_.default, (x[0], [index], x[0] + 1, True), {}) == 4
    assert most_terms(aten.amax.default, (x,), {}) == most_terms(aten.mul.Tensor, (x, x + 1), {}) == 1


@quiet
def test_a_sweep_of_pytorchs_own_samples_of_its_operators(sweep):
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    for op in op_db:
        if not op.supports_dtype(torch.float64, "cpu") or re.search("empty|jiterator|^special", op.name):
            continue
        samples = op.sample_inputs("cpu", torch.float64, requires_grad=op.supports_autograd)
        misses = 0
        for sample in islice(samples, 12):
            arguments, keywords = (sample.input, *sample.args), sample.kwargs
            inputs = tree_leaves((arguments, keywords))
            misses += not sweep.check(op.name, lambda op=op, a=arguments, k=keywords: op(*a, **k), inputs)
            if misses == 2:
                break
    assert len(sweep.replaced) > 40 and len(sweep.tried) > 200 and len(sweep.reported) > 50


@quiet
def test_a_sweep_of_pytorchs_own_samples_of_its_modules(sweep):
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_modules import module_db

    for info in module_db:
        samples = info.module_inputs_func(info, "cpu", torch.float64, requires_grad=True, training=True)
        for sample in [each for each in samples if each.forward_input is not None][:2]:
            made, given = sample.constructor_input, sample.forward_input
            module = info.module_cls(*made.args, **made.kwargs).double()
            module(*given.args, **given.kwargs)  # which makes a lazy one's parameters
            inputs = [*tree_leaves(given.args), *module.parameters()]
            sweep.check(info.name, lambda m=module, given=given: m(*given.args, **given.kwargs), inputs)
    assert {"aten.convolution", "aten.native_batch_norm", "aten.avg_pool2d"} < sweep.reported
    assert len(sweep.replaced) > 15 and len(sweep.tried) > 60
