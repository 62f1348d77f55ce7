"""Find the lines of a text file that say nearly the same, from their embeddings.

Give a .npy file with a row for each line, or a model for the sentence-transformers package to make them:

    python3 near_duplicate_sentences.py lines.txt --model sentence-transformers/all-MiniLM-L6-v2
"""

import argparse
from importlib import import_module
from pathlib import Path

import numpy as np

import onefold

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("text", type=Path)
source = parser.add_mutually_exclusive_group(required=True)
source.add_argument("--embeddings", type=Path)
source.add_argument("--model", help="its name on a model hub, or its folder")
parser.add_argument("--similarity", type=float, default=0.9, help="the least cosine; 0.9 by default")
given = parser.parse_args()

lines = given.text.read_text().splitlines()
if given.model:
    embeddings = import_module("sentence_transformers").SentenceTransformer(given.model).encode(lines)
else:
    embeddings = np.load(given.embeddings)
if len(embeddings) != len(lines):
    parser.error(f"there are {len(lines)} lines and {len(embeddings)} embeddings")

# No table of all the similarities is made, and no pair is missed.
first, second, distances = onefold.within(embeddings, radius=1 - given.similarity, metric="cosine")
for hit in np.argsort(distances, kind="stable"):
    print(f"{1 - distances[hit]:.3f}")
    for row in first[hit], second[hit]:
        print(f"  {row + 1}: {lines[row]}")
