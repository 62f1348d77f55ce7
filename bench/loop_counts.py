"""Count the instructions in the loops in which kernels read their input, from their disassembly.

Usage: python3 bench/loop_counts.py PATTERN FILE...
The files are objects or programs with GPU code, and the pattern picks kernels by name. It needs cuobjdump.
"""

import re
import subprocess
import sys
from collections.abc import Iterator

from pairs_peers import print_table

INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(?:@!?U?P\d\s+)?([A-Z][\w.]*)([^;]*);")
FLOAT64 = re.compile(r"D(ADD|MUL|FMA|SETP|MNMX|MMA)|.*\.(F64|RCP64H|RSQ64H)")

# An address, an operation and its operands.
Instruction = tuple[int, str, str]


def kernels_of(path: str) -> Iterator[tuple[str, list[Instruction]]]:
    listing = subprocess.check_output(["cuobjdump", "-sass", path])
    for text in subprocess.check_output(["c++filt", "-p"], input=listing).decode().split("Function : ")[1:]:
        name = re.sub(r"onefold::(\w+::)?|\(anonymous namespace\)::", "", text.partition("\n")[0])
        yield name, [(int(at, 16), operation, rest) for at, operation, rest in INSTRUCTION.findall(text)]


def reading_loop(code: list[Instruction]) -> list[str]:
    """The operations of the shortest loop that loads the most. Functions that it calls are left out."""
    loops = []
    for end, operation, rest in code:
        target = re.search(r"0x([0-9a-f]+)\s*$", rest)
        if operation.startswith("BRA") and target and int(target[1], 16) < end:
            loops.append([each for at, each, _ in code if int(target[1], 16) <= at <= end])

    def words_loaded(loop: list[str]) -> int:
        return sum(4 if ".128" in each else 1 for each in loop if each.startswith("LDG"))

    return max(loops, key=lambda loop: (words_loaded(loop), -len(loop)))


def row_of(name: str, loop: list[str]) -> list[str]:
    doubles = sum(bool(FLOAT64.match(each)) for each in loop)
    spills = sum(each.startswith(("LDL", "STL")) for each in loop)
    return [f"`{name}`", str(len(loop)), str(doubles), str(spills)]


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    found = (kernel for path in sys.argv[2:] for kernel in kernels_of(path))
    rows = [row_of(name, reading_loop(code)) for name, code in found if re.search(sys.argv[1], name)]
    columns = ["Kernel", "Instructions", "Of float64", "On the stack"]
    print_table("loop-counts", "The loop that reads the input, with all of its branches.", columns, rows)
