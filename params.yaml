# The synthetic gallery, sized for a few minutes on two cores. docs/settings.md explains every key.
crawl:
  paintings: 2000
  seed: 0

dataset:
  images: data/crawl
  min_support: 100
  resolution: 32
  text_encoder: sentence-transformers/all-MiniLM-L6-v2

train:
  kimg: 32
  warm_start: false # new data starts a new run, so that a clone reproduces the metrics
  seed: 0

# Each model overrides `train`. Without `conditions`, it uses every field.
models:
  main:
    conditions: [style, painter, genre, tags, emotion]

evaluate:
  samples: 1000
  adherence:
    samples: 200
  copies:
    samples: 0 # spares a download of 550 MB
  features:
    extractor: dinov2-small
    size: 56
