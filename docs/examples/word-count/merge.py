"""Adds up the counts in several files, and prints the commonest word first."""

import sys
from collections import Counter
from pathlib import Path

totals: Counter[str] = Counter()
for name in sys.argv[1:]:
    for line in Path(name).read_text().splitlines():
        word, count = line.split("\t")
        totals[word] += int(count)
for word in sorted(totals, key=lambda word: (-totals[word], word)):
    print(word, totals[word], sep="\t")
