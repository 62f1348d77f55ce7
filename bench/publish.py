"""Copy the tables that the benchmarks printed into the pages under bench/results/.

Usage: python3 bench/publish.py LOG...
"""

import re
import sys
from pathlib import Path

TABLE = re.compile(r"<!-- ([\w-]+) -->\n.*?<!-- /\1 -->", re.DOTALL)
RESULTS = Path(__file__).resolve().parent / "results"


def main(logs: list[str]) -> None:
    printed = "\n".join(Path(log).read_text(encoding="utf-8") for log in logs)
    unplaced = {match[1]: match[0] for match in TABLE.finditer(printed)}
    for page in RESULTS.glob("*.md"):
        text = TABLE.sub(lambda old: unplaced.pop(old[1], old[0]), page.read_text(encoding="utf-8"))
        page.write_text(text, encoding="utf-8")
    for name in unplaced:
        print(f"no page has a place for the table {name}")


if __name__ == "__main__":
    main(sys.argv[1:])
