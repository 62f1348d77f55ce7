"""Plot the variogram of a random field beside the Gaussian model that it was drawn from.

Usage: python3 examples/variogram.py [PICTURE]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import onefold

LENGTH, WAVES = 2.0, 400
random = np.random.default_rng(1)
places = random.uniform(0, 100, (20_000, 2))
phases = places @ random.normal(0, 1 / LENGTH, (2, WAVES)) + random.uniform(0, 2 * np.pi, WAVES)
heights = np.sqrt(2 / WAVES) * np.cos(phases).sum(axis=1)

# Of the 200 million pairs, only those near each other are looked at.
semivariance, counts, edges = onefold.variogram(
    places, heights, bins=25, range=(0, 10), device="cuda" if onefold.has_gpu() else "cpu"
)

lag = (edges[:-1] + edges[1:]) / 2
print(f"sill {semivariance[-1]:.1f}, from {onefold.sum(counts)} pairs")
plt.plot(lag, semivariance, "o", label="measured")
plt.plot(lag, 1 - np.exp(-0.5 * (lag / LENGTH) ** 2), label="model")
plt.xlabel("lag")
plt.ylabel("semivariance")
plt.legend()
picture = sys.argv[1] if len(sys.argv) > 1 else "variogram.png"
plt.savefig(picture)
print(f"wrote {picture}")
