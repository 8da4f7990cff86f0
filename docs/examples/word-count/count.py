"""Prints how often each word of a list occurs, less those in stop-words/."""

import sys
from collections import Counter
from pathlib import Path

stop_words = {
    word for path in Path("stop-words").iterdir() for word in path.read_text().split()
}
counts = Counter(Path(sys.argv[1]).read_text().split())
for word in sorted(counts.keys() - stop_words):
    print(word, counts[word], sep="\t")
