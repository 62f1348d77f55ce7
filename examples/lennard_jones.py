"""Melt a Lennard-Jones crystal with the atoms in two orders, on the CPU and any GPU, and plot its energy.

The motion is chaotic, so one differing bit would soon part the runs. Exact forces leave none.

Usage: python3 examples/lennard_jones.py [PICTURE]
"""

import sys
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

import onefold

CELLS, DENSITY, STEP, STEPS = 4, 0.8, 0.005, 600
BASIS = np.array([[0, 0, 0], [0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]])
SPACING = (len(BASIS) / DENSITY) ** (1 / 3)


def potential(x: Any, device: str) -> Any:
    box = CELLS * SPACING
    return onefold.pair_sum(x, kernel="lennard_jones", cutoff=2.5, box=box, gradient=True, device=device)


def run(x: Any, v: Any, device: str) -> tuple[Any, Any]:
    """Velocity Verlet. Returns the last positions, and each step's potential and kinetic energy."""
    energies = []
    energy, gradient = potential(x, device)
    for _ in range(STEPS):
        energies.append((energy, onefold.sum(v * v) / 2))
        v = v - STEP / 2 * gradient
        x = x + STEP * v
        energy, gradient = potential(x, device)
        v = v - STEP / 2 * gradient
    return x, np.array(energies) / len(x)


random = np.random.default_rng(1)
sites = (np.indices((CELLS,) * 3).reshape(3, -1).T[:, None] + BASIS).reshape(-1, 3) * SPACING
velocities = random.normal(0, 1.4, sites.shape)
order = random.permutation(len(sites))

last, energies = run(sites, velocities, "cpu")
for device in ["cpu", "cuda"] if onefold.has_gpu() else ["cpu"]:
    shuffled, _ = run(sites[order], velocities[order], device)
    differ = np.count_nonzero(shuffled != last[order])
    print(f"in another order on {device}, after {STEPS} steps, {differ} coordinates differ")

time = STEP * np.arange(STEPS)
plt.plot(time, energies, label=["potential", "kinetic"])
plt.plot(time, energies.sum(axis=1), label="total")
plt.xlabel("time")
plt.ylabel("energy per atom")
plt.legend()
picture = sys.argv[1] if len(sys.argv) > 1 else "lennard_jones.png"
plt.savefig(picture)
print(f"wrote {picture}")
