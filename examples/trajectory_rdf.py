"""Plot g(r) of a trajectory that MDAnalysis reads, with and without the pairs within a residue.

Usage: python3 examples/trajectory_rdf.py [PICTURE [TOPOLOGY TRAJECTORY]]

With no files it writes and reads one of its own: dumbbells on a lattice, in a tilted box that swells.
"""

import sys
import tempfile
from typing import Any

import matplotlib.pyplot as plt
import MDAnalysis  # type: ignore[import-not-found, unused-ignore]
import numpy as np

import onefold


def dumbbells(path: str) -> Any:
    random = np.random.default_rng(1)
    sites = np.indices((8, 8, 8)).reshape(3, -1).T / 8
    count = len(sites)
    universe = MDAnalysis.Universe.empty(
        2 * count, count, atom_resindex=np.arange(count).repeat(2), trajectory=True
    )
    with MDAnalysis.Writer(path, 2 * count) as writer:
        for length in np.linspace(30, 31, 20):
            universe.dimensions = length, length, length, 90, 90, 100
            centres = sites @ universe.trajectory.ts.triclinic_dimensions + random.normal(0, 0.3, sites.shape)
            bonds = random.normal(size=sites.shape)
            bonds *= 0.55 / np.linalg.norm(bonds, axis=1, keepdims=True)
            universe.atoms.positions = np.stack([centres - bonds, centres + bonds], axis=1).reshape(-1, 3)
            writer.write(universe.atoms)
    return universe.load_new(path)


with tempfile.TemporaryDirectory() as folder:
    universe = MDAnalysis.Universe(*sys.argv[2:]) if len(sys.argv) > 2 else dumbbells(f"{folder}/run.xtc")
    frames = np.array([universe.atoms.positions for _ in universe.trajectory])
    boxes = np.array([step.dimensions.copy() for step in universe.trajectory])  # lengths and angles

for label, molecules in ("all pairs", None), ("between residues", universe.atoms.resindices):
    g, edges = onefold.rdf(frames, boxes=boxes, exclude=molecules, bins=60, range=(0, 6))
    print(f"{label}: g is highest from r = {edges[onefold.argmax(g)]:.1f}")
    plt.stairs(g, edges, label=label)
plt.xlabel("r")
plt.ylabel("g(r)")
plt.legend()
picture = sys.argv[1] if len(sys.argv) > 1 else "trajectory_rdf.png"
plt.savefig(picture)
print(f"wrote {picture}")
