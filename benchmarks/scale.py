"""Times the commands on a synthetic collection shaped like ArtEmis, and reports their peak memory.

    python benchmarks/scale.py 8000 80000

Each argument is a number of paintings.
"""

import argparse
import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

# These two are ArtEmis's own averages.
ROWS_PER_PAINTING = 455_000 / 80_000
WORDS_PER_UTTERANCE = 16
WORDS = "the a woman man sky tree looks seems makes me feel calm sad dark bright colors of in and with her like very"
EMOTIONS = ("awe", "fear", "sadness")


def measure(label: str, command: str) -> None:
    """Run an `impasto` command in a process of its own, and print its time and peak memory."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "impasto", *command.split()], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"`impasto {command}` failed")
    print(f"  {label:34}{seconds:8.1f} s{usage.ru_maxrss / 1e6:6.1f} GB", flush=True)


def write_artemis(path: Path) -> None:
    """Write annotations for the crawled paintings. Every utterance differs, so embedding costs what it really does."""
    rng = random.Random(0)
    words = WORDS.split()
    paintings = sorted(image.stem for image in Path("data/crawl/images").iterdir())
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["painting", "emotion", "utterance"])
        for row in range(round(len(paintings) * ROWS_PER_PAINTING)):
            utterance = " ".join(rng.choices(words, k=WORDS_PER_UTTERANCE))
            writer.writerow([paintings[row % len(paintings)], rng.choice(EMOTIONS), utterance])


def main() -> None:
    """Run the pipeline's commands once for each size, in a temporary project."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paintings", type=int, nargs="+")
    for count in parser.parse_args().paintings:
        print(f"{count:,} paintings")
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            Path("params.yaml").write_text(f"crawl: {{paintings: {count}}}\ndataset: {{images: data/crawl}}")
            measure("crawl", "crawl sample")
            write_artemis(Path("artemis.csv"))
            measure("build", "dataset build --artemis artemis.csv")
            measure("build with another min_support", "dataset build --artemis artemis.csv --min-support 50")
            measure("train: start, one step, save", "train --kimg 0.001")


if __name__ == "__main__":
    main()
