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
  batch: 16
  learning_rate: 0.01
  r1_gamma: 1.0
  path_length_weight: 0
  style_mixing: 0
  ema_kimg: 1
  mismatch_weight: 1
  adherence_weight: 2
  variety_weight: 6
  feature_critic:
    weight: 1
  masking:
    p: 0.15
    varied: true
  network:
    z_dim: 16
    w_dim: 64
    projection_layers: 0
    channel_base: 512
    channel_max: 64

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
