"""Trains a small graph network twice with PyTorch's sums and twice with exact ones, and compares the weights.

The second run has the same edges in another order, as another thread count or GPU would take them.

Usage: python3 examples/repeatable_training.py [cpu|cuda]
"""

import sys
from contextlib import nullcontext

import torch

import onefold

NODES, EDGES, WIDTH, STEPS = 512, 4096, 16, 100


def train(edges: torch.Tensor) -> torch.Tensor:
    """Returns the weights."""
    torch.manual_seed(0)
    features, targets = torch.randn(2, NODES, WIDTH).to(edges.device)
    layers = torch.nn.ModuleList(torch.nn.Linear(WIDTH, WIDTH) for _ in range(3)).to(edges.device)
    optimizer = torch.optim.SGD(layers.parameters(), lr=0.5)
    for _ in range(STEPS):
        x = features
        for depth, layer in enumerate(layers):
            x = x.relu() if depth > 0 else x
            neighbours = torch.zeros_like(x).index_add_(0, edges[1], x[edges[0]])
            x = layer(x + neighbours * 0.125)
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(x, targets).backward()
        optimizer.step()
    return torch.nn.utils.parameters_to_vector(layers.parameters())


def main(device: str) -> None:
    torch.manual_seed(1)
    edges = torch.randint(NODES, (2, EDGES)).to(device)
    shuffled = edges[:, torch.randperm(EDGES)]
    for name, sums in ("PyTorch's sums", nullcontext()), ("Exact sums", onefold.torch.exact(strict=True)):
        with sums:
            first, second = train(edges), train(shuffled)
        apart = int((first != second).sum())
        print(f"{name}: {f'{apart} of {len(first)} weights differ' if apart else 'the weights agree'}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "cuda" if torch.cuda.is_available() else "cpu")
