"""Times the commands on a synthetic collection shaped like ArtEmis, with their peak memory.

python benchmarks/scale.py 8000 80000
"""

import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

ROWS_PER_PAINTING = 455_000 / 80_000
SENTENCE = "the a woman man sky tree looks seems makes me feel calm sad dark bright colors of in and with her like very"


def measure(label: str, command: str) -> None:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "impasto", *command.split()], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"`impasto {command}` failed")
    print(f"  {label:34}{time.perf_counter() - start:8.1f} s{usage.ru_maxrss / 1e6:6.1f} GB", flush=True)


def write_artemis(path: Path) -> None:
    """Every utterance differs and has ArtEmis's average of 16 words, so that embedding costs what it really does."""
    rng, names = random.Random(0), sorted(image.stem for image in Path("data/crawl/images").iterdir())
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["painting", "emotion", "utterance"])
        for row in range(round(len(names) * ROWS_PER_PAINTING)):
            utterance = " ".join(rng.choices(SENTENCE.split(), k=16))
            writer.writerow([names[row % len(names)], rng.choice(["awe", "fear", "sadness"]), utterance])


def main() -> None:
    for count in map(int, sys.argv[1:]):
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
