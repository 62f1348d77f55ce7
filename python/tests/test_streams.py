"""On a GPU: the order on the caller's stream, no waiting, captured graphs, and mixed devices."""

import gc
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from libraries import assert_same, library_named, parts_of

import onefold

VALUES = np.random.default_rng(4).normal(size=(2000, 64)).astype(np.float32)
HOLD_CYCLES = 1_000_000_000  # about half a second


def queued(x):
    """The calls that do not wait."""
    return (
        onefold.sum(x),
        onefold.argmax(x),
        *parts_of(onefold.describe(x)),
        onefold.mean(x, 0),
        onefold.var(x.T),
        onefold.dot(x[0], x[1]),
        onefold.vecdot(x, x[0]),
        onefold.mean(x, 1, weights=x[0]),
        onefold.skew(x),
        onefold.count_nonzero(x),
        *onefold.histogram(x, 50, (-1, 1)),
        onefold.median(x, 1),
        onefold.pdist(x[:300]),
    )


WAITING = {
    "histogram": onefold.histogram,
    "nearest": lambda x: onefold.nearest(x[:300], k=2),
    "pair_sum": lambda x: onefold.pair_sum(x[:300]),
    "summary": lambda x: onefold.Summary().add(x).result(),
}


def on_host(lib, results):
    return tuple(part if isinstance(part, np.generic) else lib.get(part) for part in parts_of(results))


class TorchStream:
    def __init__(self, lib):
        self.cuda = lib.torch.cuda
        self.stream = self.cuda.Stream()
        self.scope = self.cuda.stream(self.stream)
        self.is_idle = self.stream.query

    def hold(self, cycles):
        self.cuda._sleep(cycles)


class CuPyStream:
    def __init__(self, lib):
        self.scope = self.stream = lib.cupy.cuda.Stream(non_blocking=True)
        source = 'extern "C" __global__ void hold(long long n) { for (n += clock64(); clock64() < n;); }'
        self.kernel = lib.cupy.RawKernel(source, "hold")

    def is_idle(self):
        return self.stream.done

    def hold(self, cycles):
        self.kernel((1,), (1,), (np.int64(cycles),))


@pytest.fixture(params=["torch-cuda", "cupy-cuda"])
def side(request):
    lib = library_named(request.param)
    side = (TorchStream if hasattr(lib, "torch") else CuPyStream)(lib)
    side.lib = lib
    return side


def produced_late(side, x, source, cycles):
    x[...] = 0
    side.hold(cycles)
    x[...] = source


def test_calls_queue_behind_a_running_producer(side):
    with side.scope:
        source, x = side.lib.array(VALUES), side.lib.array(VALUES)
        # Loading a kernel and growing a pool may wait, so a first round does those.
        produced_late(side, x, source, 1)
        queued(x)
        side.stream.synchronize()
        produced_late(side, x, source, HOLD_CYCLES)
        results = queued(x)
        assert not side.is_idle()
        assert_same(on_host(side.lib, results), queued(VALUES))


@pytest.mark.parametrize("name", WAITING)
def test_calls_that_wait_do_so_for_the_producer(side, name):
    with side.scope:
        source, x = side.lib.array(VALUES), side.lib.array(VALUES)
        WAITING[name](x)
        produced_late(side, x, source, HOLD_CYCLES // 5)
        assert_same(on_host(side.lib, WAITING[name](x)), tuple(parts_of(WAITING[name](VALUES))))


def test_jax_cuda_calls_queue_behind_a_running_producer():
    lib = library_named("jax-cuda")
    jax = lib.jax
    square = lib.array(np.eye(8192, dtype=np.float32))

    @jax.jit
    def late(values, square):
        for _ in range(16):
            square = jax.numpy.matmul(square, square, precision="highest")
        return values * square[0, 0]

    def calls(x):
        return onefold.sum(x), onefold.mean(x, 0), onefold.pdist(x)

    source = lib.array(VALUES)
    # Freeing a result waits, so the first round's stay.
    first_round = [result * 2 for result in calls(late(source, square))], calls(source)
    jax.block_until_ready(first_round)
    x = late(source, square)
    results = calls(x)
    assert not x.is_ready()
    # The input's memory must not be reused, and JAX's next kernels must come after ours.
    del x
    gc.collect()
    reuse = [source * 2 for _ in range(4)]
    doubled = [result * 2 for result in results]
    assert_same(on_host(lib, tuple(doubled)), tuple(result * np.float32(2) for result in calls(VALUES)))
    assert_same(lib.get(reuse[-1]), VALUES * 2)
    assert_same(on_host(lib, onefold.nearest(late(source, square))), onefold.nearest(VALUES))


def test_a_torch_cuda_graph_replays():
    lib = library_named("torch-cuda")
    x = lib.array(np.zeros_like(VALUES))
    graph = lib.torch.cuda.CUDAGraph()
    with lib.torch.cuda.graph(graph):
        results = queued(x)
        scaled = x / onefold.max(x)
    for values in VALUES, VALUES[::-1] * 3, VALUES + 1:
        x.copy_(lib.array(values))
        graph.replay()
        assert_same(on_host(lib, results), queued(values))
        assert_same(lib.get(scaled), values / values.max())


@pytest.mark.parametrize("name", [*WAITING, "integer sum"])
def test_a_torch_cuda_graph_refuses_what_waits_and_survives(name):
    lib = library_named("torch-cuda")
    x, integers = lib.array(VALUES), lib.array([1, 2])
    graph = lib.torch.cuda.CUDAGraph()
    with lib.torch.cuda.graph(graph):
        with pytest.raises(ValueError, match="graph cannot capture"):
            WAITING[name](x) if name in WAITING else onefold.sum(integers)
        total = onefold.sum(x)
    graph.replay()
    assert_same(lib.get(total), onefold.sum(VALUES))


def test_a_torch_cuda_graph_keeps_a_fault_for_check_faults():
    lib = library_named("torch-cuda")
    x, offsets, weights = lib.array([1.0, 2.0, 4.0]), lib.array([0, 1, 3]), lib.array([1.0, 0.0, 1.0])
    graph = lib.torch.cuda.CUDAGraph()
    with lib.torch.cuda.graph(graph):
        sums, variance = onefold.segment_reduce(x, offsets), onefold.var(x, weights=weights)
    for last, weight, expected, cause in [
        (3, 0, ([1, 6], 2.25), None),
        (4, 0, ([np.nan, np.nan], 2.25), "offset or label at index 2"),
        (3, -1, ([1, 6], np.nan), "negative"),
        (2, 0, ([1, 2], 2.25), None),
    ]:
        offsets[2], weights[1] = last, weight
        graph.replay()
        assert_same(on_host(lib, (sums, variance)), tuple(np.array(each, float) for each in expected))
        if cause is not None:
            with pytest.raises(ValueError, match=cause):
                onefold.check_faults()
        onefold.check_faults()


def run_alone(program):
    subprocess.run([sys.executable, "-c", textwrap.dedent(program)], check=True, timeout=120)


def test_a_torch_cuda_graph_may_hold_the_first_call():
    library_named("torch-cuda")
    run_alone("""
        import onefold, torch
        x = torch.zeros(1 << 20, device="cuda")
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            total, found = onefold.sum(x), onefold.describe(x)
        for value in 1, 2:
            x.fill_(value)
            graph.replay()
            assert total.item() == found.sum.item() == value << 20
    """)


def test_cuda_works_in_a_child_forked_after_host_calls():
    library_named("numpy-via-cuda")
    run_alone("""
        import os, numpy, onefold
        x = numpy.ones((2000, 500))
        onefold.describe(x), onefold.pdist(x), onefold.nearest(x), onefold.median(x), onefold.cpu_info()
        assert "libcuda.so" not in open("/proc/self/maps").read()
        if os.fork() == 0:
            os._exit(0 if onefold.sum(x, device="cuda") == x.size else 1)
        assert os.wait()[1] == 0
    """)


@pytest.mark.parametrize("name", ["jax", "jax-cuda"])
@pytest.mark.parametrize("called_before", [False, True])
def test_jax_calls_work_once_the_main_thread_has_ended(name, called_before):
    platform = library_named(name).device.platform
    run_alone(f"""
        import atexit, os, threading, jax, numpy
        x = jax.device_put(numpy.ones(1000, "f4"), jax.devices("{platform}")[0])
        totals = []

        def add():
            import onefold
            totals.append(float(onefold.sum(x)))

        if {called_before}:
            add()
        threading.Thread(target=lambda: (threading.main_thread().join(), add())).start()
        atexit.register(lambda: os._exit(0 if totals == [1000] * (1 + {called_before}) else 1))
    """)


def test_threads_on_their_own_torch_cuda_streams():
    lib = library_named("torch-cuda")

    def work(scale):
        with lib.torch.cuda.stream(lib.torch.cuda.Stream()):
            x = lib.array(VALUES * scale)
            return on_host(lib, [queued(x) for _ in range(10)][-1])

    with ThreadPoolExecutor(6) as pool:
        for scale, found in enumerate(pool.map(work, range(1, 7)), 1):
            assert_same(found, queued(VALUES * scale))


def test_arrays_on_the_host_and_on_cuda_do_not_mix():
    x, other = library_named("torch-cuda").array(VALUES), library_named("cupy-cuda").array(VALUES)
    for mixed in (
        lambda: onefold.dot(x[0], VALUES[0]),
        lambda: onefold.cdist(VALUES, x),
        lambda: onefold.sum(x, where=VALUES > 0),
        lambda: onefold.sum(x, 0, out=np.zeros(64, np.float32)),
        lambda: onefold.histogram(VALUES, weights=x),
        lambda: onefold.sum(x, device="cpu"),
    ):
        with pytest.raises(ValueError, match=r"cuda:0.* cpu|cpu.* cuda:0"):
            mixed()
    with pytest.raises(TypeError, match="different libraries"):
        onefold.dot(x[0], other[0])
    with pytest.raises(onefold.DeviceError, match="no cuda:99"):
        onefold.sum(VALUES, device="cuda:99")
    assert_same(onefold.sum(x.cpu().pin_memory()).numpy(), onefold.sum(VALUES))
