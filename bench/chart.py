"""Draw docs/speed.svg from the stored results. Needs Matplotlib.

Usage: python3 bench/chart.py
"""

import matplotlib.pyplot as plt
from publish import RESULTS, TABLE

# A bar's label and its row in one table, where every contender is called from Python.
BARS = {
    "median": "median",
    "describe, beside five calls": "describe; min, max, argmax, mean and var",
    "histogram": "histogram, 256 bins",
    "dot": "dot of two halves",
    "var": "var",
    "sum along axis 0": "sum of 16384 x 16384, axis 0",
    "sum": "sum",
}
PEERS = "PyTorch", "CuPy"


def stored_speeds(job: str) -> list[float]:
    """Ours, PyTorch's and CuPy's."""
    page = (RESULTS / "python.md").read_text(encoding="utf-8")
    text = next(match[0] for match in TABLE.finditer(page) if match[1] == "python-gpu-reductions")
    row = next(line for line in text.splitlines() if line.startswith(f"| {job} |"))
    return [float(cell) for cell in row.split("|")[2:5]]


def main() -> None:
    speeds = []
    for label, job in BARS.items():
        ours, *peers = stored_speeds(job)
        fastest, peer = max(zip(peers, PEERS, strict=True))
        speeds.append((ours, fastest, f"{label} ({peer})"))
    exact, inexact, labels = zip(*sorted(speeds), strict=True)
    # Text stays text, and the same tables give the same bytes.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "onefold", "font.size": 9})
    figure, axes = plt.subplots(figsize=(8, 2.9), layout="constrained")
    places = range(len(labels))
    for values, shift, name, color in (
        (exact, 0.2, "onefold", "#1f6fb2"),
        (inexact, -0.2, "the faster peer", "#b8bec6"),
    ):
        bars = axes.barh([place + shift for place in places], values, 0.4, label=name, color=color)
        axes.bar_label(bars, fmt="%.0f", padding=2, fontsize=7)
    axes.set_yticks(places, labels)
    axes.set_xlabel("GB/s on an H100, 1 GiB of float32, each called from Python")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(RESULTS.parents[1] / "docs/speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
