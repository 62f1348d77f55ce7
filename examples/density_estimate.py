"""Plot a Gaussian kernel density estimate of points in a ring and a blob.

Usage: python3 examples/density_estimate.py [PICTURE]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import onefold

COUNT, WIDTH, STEP = 10_000, 0.15, 0.1
random = np.random.default_rng(1)
angles = random.uniform(0, 2 * np.pi, COUNT)
radii = np.where(random.random(COUNT) < 0.8, 2, 0)
points = (radii * [np.cos(angles), np.sin(angles)]).T + random.normal(0, 0.3, (COUNT, 2))

ticks = np.arange(-4, 4, STEP)
grid = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)
sums = onefold.pair_sum(grid, points, kernel="gaussian", width=WIDTH, axis=1)
density = sums / (COUNT * 2 * np.pi * WIDTH**2)

print(f"the density integrates to {onefold.sum(density) * STEP**2:.4f}")
plt.contourf(ticks, ticks, density.reshape(len(ticks), -1), levels=20)
plt.colorbar(label="density")
plt.gca().set_aspect("equal")
picture = sys.argv[1] if len(sys.argv) > 1 else "density_estimate.png"
plt.savefig(picture)
print(f"wrote {picture}")
