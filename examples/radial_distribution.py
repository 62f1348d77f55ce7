"""Plot g(r) of a warm cubic crystal in a periodic box. Its peaks are the shells of neighbours.

Usage: python3 examples/radial_distribution.py [PICTURE]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import onefold

SIDE, FRAMES = 16, 5
sites = np.indices((SIDE,) * 3).reshape(3, -1).T
frames = sites + np.random.default_rng(1).normal(0, 0.05, (FRAMES, *sites.shape))

g, edges = onefold.rdf(
    frames, box=SIDE, bins=160, range=(0, 4), device="cuda" if onefold.has_gpu() else "cpu"
)

r = (edges[:-1] + edges[1:]) / 2
print(f"first peak at r = {r[onefold.argmax(g, where=r < 1.2)]:.1f}")
plt.stairs(g, edges)
plt.axhline(1, color="grey", linewidth=0.5)
plt.xlabel("r")
plt.ylabel("g(r)")
picture = sys.argv[1] if len(sys.argv) > 1 else "radial_distribution.png"
plt.savefig(picture)
print(f"wrote {picture}")
