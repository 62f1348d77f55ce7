"""Draw docs/speed.svg from the tables in the benchmark pages. Needs Matplotlib.

Usage: python3 bench/chart.py
"""

import matplotlib.pyplot as plt
from publish import DOCS, TABLE

# A bar's label, its table, the first cells of its row, and the columns of our speed and of the peers'.
BARS = [
    ("median (CuPy)", "gpu-array-jobs", ["median"], 1, [2, 3]),
    (
        "describe (PyTorch's five calls)",
        "python-gpu-reductions",
        ["describe; min, max, argmax, mean and var"],
        1,
        [2, 3],
    ),
    ("histogram (PyTorch)", "gpu-array-jobs", ["histogram, 256 bins"], 1, [2, 3]),
    ("sums of rows of 64 (CuPy)", "gpu-axes", ["64", "1"], 2, [3, 4]),
    ("sums of segments of 16 (CUB)", "gpu-segments", ["16"], 1, [2]),
    ("sums by 1000 labels (PyTorch)", "gpu-array-jobs", ["sums by 1000 int32 labels"], 1, [2]),
    ("sums by a million labels (PyTorch)", "gpu-array-jobs", ["sums by 1000000 int32 labels"], 1, [2]),
    ("dot (PyTorch)", "gpu-array-jobs", ["dot of two halves"], 1, [2, 3]),
    ("sum (PyTorch)", "python-gpu-reductions", ["sum"], 1, [2, 3]),
]


def stored_row(table: str, start: list[str]) -> list[str]:
    pages = "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("benchmarks*.md"))
    text = next(match[0] for match in TABLE.finditer(pages) if match[1] == table)
    rows = ([cell.strip() for cell in line.split("|")[1:]] for line in text.splitlines())
    return next(row for row in rows if row[: len(start)] == start)


def main() -> None:
    speeds = []
    for label, table, start, ours, peers in BARS:
        row = stored_row(table, start)
        speeds.append((float(row[ours]), max(float(row[peer]) for peer in peers), label))
    exact, inexact, labels = zip(*sorted(speeds), strict=True)
    # Text stays text, and the same tables give the same bytes.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "onefold", "font.size": 9})
    figure, axes = plt.subplots(figsize=(8, 3.4), layout="constrained")
    places = range(len(labels))
    for values, shift, name, color in (
        (exact, 0.2, "onefold", "#1f6fb2"),
        (inexact, -0.2, "fastest peer", "#b8bec6"),
    ):
        bars = axes.barh([place + shift for place in places], values, 0.4, label=name, color=color)
        axes.bar_label(bars, fmt="%.0f", padding=2, fontsize=7)
    axes.set_yticks(places, labels)
    axes.set_xlabel("GB/s on an H100, 1 GiB of float32")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
