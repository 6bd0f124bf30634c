# Your own pictures. docs/settings.md explains every key.
dataset:
  images: data/images # a folder, tar or zip
  metadata: null # a table with a row for each picture
  artemis: null # emotions and utterances in ArtEmis's columns
  fields: null # other columns to use, as in {mood: category, caption: text}
  min_support: 100 # a category with fewer pictures becomes UNKNOWN
  resolution: 64
  fit: stretch # or crop, or pad
  text_encoder: sentence-transformers/all-MiniLM-L6-v2

train:
  kimg: 100 # a first look; raising it later continues the run
  warm_start: true # after you add pictures or labels, go on from the earlier weights
  seed: 0
  mirror: false
  # The rest departs from the published settings, for better pictures sooner; see docs/performance.md.
  batch: 16
  learning_rate: auto # 0.01 up to 64 px, down to 0.0025 from 256 px
  r1_gamma: 1.0
  path_length_weight: 0
  style_mixing: 0.5
  ema_kimg: 2
  mismatch_weight: 1
  adherence_weight: 2
  variety_weight: 6
  feature_critic:
    weight: 1
  masking:
    p: 0.33
    varied: true
  network:
    z_dim: 64
    projection_layers: 0

# Each model overrides `train`.
models:
  main:
    conditions: null # every field; or some, as in [style, genre]; or none, []

evaluate:
  samples: 5000
  features:
    extractor: dinov2-small
    size: 112
