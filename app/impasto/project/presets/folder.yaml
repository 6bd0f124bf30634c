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
  mirror: false # true doubles the pictures, if left and right do not matter in them

# Each model overrides `train`.
models:
  main:
    conditions: null # every field; or some, as in [style, genre]; or none, []

evaluate:
  samples: 5000
  features:
    extractor: dinov2-small
    size: 112
