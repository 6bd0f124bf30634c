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
  kimg: 24
  seed: 0
  batch: 16
  network:
    channel_base: 512
    channel_max: 64

# Each model overrides `train`. Without `conditions`, it uses every field.
models:
  main:
    conditions: [style, painter, genre, tags, emotion]

evaluate:
  samples: 1000
  features:
    extractor: dinov2-small
    size: 112
