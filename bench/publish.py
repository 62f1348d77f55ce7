"""Copy the tables that the benchmarks printed into docs/benchmarks.md.

Usage: python3 bench/publish.py LOG...
"""

import re
import sys
from pathlib import Path

TABLE = re.compile(r"<!-- ([\w-]+) -->\n.*?<!-- /\1 -->", re.DOTALL)
PAGE = Path(__file__).resolve().parent.parent / "docs" / "benchmarks.md"


def tables_in(text: str) -> dict[str, str]:
    return {match[1]: match[0] for match in TABLE.finditer(text)}


def main(logs: list[str]) -> None:
    measured = tables_in("\n".join(Path(log).read_text(encoding="utf-8") for log in logs))
    page = PAGE.read_text(encoding="utf-8")
    PAGE.write_text(TABLE.sub(lambda old: measured.get(old[1], old[0]), page), encoding="utf-8")
    for name in measured:
        print(name, "updated" if name in tables_in(page) else f"has no place in {PAGE.name}")


if __name__ == "__main__":
    main(sys.argv[1:])
