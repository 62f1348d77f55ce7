"""Time a training step under onefold.torch.exact(), beside PyTorch's default and its deterministic mode.

Usage: python3 bench/training.py cpu|gpu
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from arrays_peers import Job, host_seconds
from pairs_peers import print_table
from python_package import race
from torch import nn

import onefold

# A name, the parameters, and a function that gives the loss.
Model = tuple[str, nn.Module, Callable[[], torch.Tensor]]


def dense(width: int, batch: int, dtype: torch.dtype = torch.float32) -> Model:
    layers = nn.Sequential(*[part for _ in range(4) for part in (nn.Linear(width, width), nn.ReLU())][:-1])
    x, y = torch.randn(2, batch, width, dtype=dtype)
    name = f"4 layers of width {width}, batch {batch}{'' if dtype == torch.float32 else ', bfloat16'}"
    return name, layers.to(dtype), lambda: nn.functional.mse_loss(layers(x), y)


def graph(width: int, nodes: int, edges: int) -> Model:
    """Both ends of an edge are drawn by Zipf's law, since the backward pass adds by the other one."""
    layers = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
    odds = 1 / torch.arange(1.0, nodes + 1)
    sources, targets = (torch.randperm(nodes)[odds.multinomial(edges, True)] for _ in range(2))
    scales = 1 / targets.bincount(minlength=nodes).clamp(min=1)[:, None]
    features, y = torch.randn(2, nodes, width)

    def loss() -> torch.Tensor:
        x = features
        for depth, layer in enumerate(layers):
            x = layer(x.relu() if depth > 0 else x)
            x = x + torch.zeros_like(x).index_add_(0, targets, x.index_select(0, sources)) * scales
        return nn.functional.mse_loss(x, y)

    return f"3 graph layers of width {width}, {nodes} nodes, {edges} edges", layers, loss


def transformer(width: int, depth: int, batch: int, length: int) -> Model:
    block = nn.TransformerEncoderLayer(width, width // 64, 4 * width, 0, batch_first=True)
    words = 8 * width
    model = nn.Sequential(
        nn.Embedding(words, width), nn.TransformerEncoder(block, depth), nn.Linear(width, words)
    )
    tokens, following = torch.randint(words, (2, batch, length))
    name = f"{depth} transformer layers of width {width}, {batch} x {length} tokens"
    return name, model, lambda: nn.functional.cross_entropy(model(tokens).flatten(0, 1), following.flatten())


@contextmanager
def exact() -> Iterator[None]:
    """The other two keep their fused attention."""
    with onefold.torch.exact(strict=True), nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
        yield


def deterministic() -> ExitStack:
    torch.use_deterministic_algorithms(True)
    restore = ExitStack()
    restore.callback(torch.use_deterministic_algorithms, False)
    return restore


def process_seconds(job: Job) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def peak_bytes(job: Job, device: str) -> int:
    """The most that PyTorch's allocator holds beyond the model and its data. onefold's scratch is apart."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        job()
        return int(torch.cuda.max_memory_allocated() - before)
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        job()
    changes = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    return int(
        torch.tensor([event.nbytes() for event in sorted(changes, key=lambda e: e.start_ns())])
        .cumsum(0)
        .max()
    )


def row_of(model: Model, device: str) -> list[str]:
    name, module, loss = model
    optimizer = torch.optim.SGD(module.parameters(), 2**-10)

    def step(sums: Callable[[], AbstractContextManager[Any]]) -> None:
        with sums():
            loss().backward()
            optimizer.step()
            optimizer.zero_grad()
        torch.get_device_module(device).synchronize()

    seconds = process_seconds if device == "cpu" and torch.get_num_threads() == 1 else host_seconds
    jobs = [partial(step, sums) for sums in (exact, nullcontext, deterministic)]
    ours, default, repeatable = times = [each or 0 for each in race(jobs, seconds, 15)]
    peaks = [f"{peak_bytes(job, device) / 2**20:.0f}" for job in jobs[:2]]
    ratios = f"{ours / default:.2f}", f"{ours / repeatable:.2f}"
    return [name, *(f"{1e3 * each:.1f}" for each in times), *ratios, *peaks]


def main(where: str) -> None:
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"  # which the deterministic mode demands
    torch.set_float32_matmul_precision("highest")
    torch.manual_seed(1)
    models: list[Callable[[], Model]]
    if where == "gpu":
        device, caption = "cuda", f"{torch.cuda.get_device_name()}, TF32 off"
        models = [
            partial(dense, 4096, 4096),
            partial(dense, 4096, 4096, torch.bfloat16),
            partial(graph, 128, 2**17, 2 * 10**6),
            partial(transformer, 768, 6, 16, 512),
        ]
    else:
        device, caption = "cpu", f"Threads: {torch.get_num_threads()}; {onefold.cpu_info().simd}"
        models = [
            partial(dense, 1024, 1024),
            partial(dense, 1024, 1024, torch.bfloat16),
            partial(graph, 128, 2**12, 2**16),
            partial(transformer, 256, 2, 4, 128),
        ]
    rows = []
    for make in models:
        with torch.device(device):
            model = make()
        rows.append(row_of(model, device))
    columns = ["Model", "Exact, ms", "Default", "Deterministic", "Over default", "Over deterministic"]
    columns += ["Peak, MiB", "Default's"]
    print_table(f"python-{where}-training", f"{caption}; PyTorch {torch.__version__}.", columns, rows)


if __name__ == "__main__":
    if sys.argv[1:] not in (["cpu"], ["gpu"]):
        sys.exit(__doc__)
    main(sys.argv[1])
