"""Times the embedding of ArtEmis's utterances on one core, beside sentence-transformers' own way in float32.

python benchmarks/embedding.py artemis.csv
"""

import argparse
import time
from pathlib import Path

import pandas as pd
import torch
from sentence_transformers import SentenceTransformer

from impasto_dataset.embedding import BATCH, MANY_TEXTS, embed
from impasto_dataset.settings import DatasetSettings

ARTEMIS_UTTERANCES = 455_000


def main() -> None:
    """Embed a sample of the utterances both ways, and print the times and the least cosine between the results."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("artemis", type=Path)
    parser.add_argument("--texts", type=int, default=4000)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    texts = pd.read_csv(arguments.artemis)["utterance"].dropna().sample(arguments.texts, random_state=0).tolist()
    encoder = DatasetSettings().text_encoder
    plain_model = SentenceTransformer(encoder)
    # Loading the encoder is not timed.
    embed(encoder, texts[:MANY_TEXTS])

    began = time.process_time()
    tuned = embed(encoder, texts)
    tuned_seconds = time.process_time() - began

    began = time.process_time()
    plain = plain_model.encode(texts, batch_size=BATCH, normalize_embeddings=True)
    plain_seconds = time.process_time() - began

    for name, seconds in (("Impasto", tuned_seconds), ("Plain", plain_seconds)):
        minutes_for_all = seconds / len(texts) * ARTEMIS_UTTERANCES / 60
        print(f"{name}: {seconds:.1f} s, which comes to {minutes_for_all:.0f} minutes for {ARTEMIS_UTTERANCES:,}")
    print(f"The least cosine is {(tuned * plain).sum(axis=1).min():.5f}.")


if __name__ == "__main__":
    main()
