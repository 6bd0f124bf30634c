# Dobler et al. 2022, "Art Creation with Multi-Conditional StyleGANs". docs/settings.md explains every key.
crawl:
  artemis: data/artemis_dataset_release_v0.csv # from the form at artemisdataset.org
  base_url: https://www.wikiart.org
  delay_seconds: 0.3
  max_missing: 0.2

dataset:
  images: data/crawl
  artemis: data/artemis_dataset_release_v0.csv
  min_support: 100
  resolution: 512
  fit: stretch
  holdout: 0 # the paper trains on every picture
  aspect: false # the paper's pictures stay square
  text_encoder: sentence-transformers/paraphrase-TinyBERT-L6-v2 # or a local folder

train:
  recipe: stylegan2-ada # with its published settings
  kimg: 25000
  warm_start: false # new data starts a new run, so that a clone reproduces the metrics
  seed: 0
  batch: 32
  texts: one
  masking: # the paper gives no values
    k: null
    p: 0.25
  network:
    z_dim: 512
    w_dim: 512
    mapping_layers: 2
    projection_layers: 8
    channel_base: 32768
    channel_max: 512

# Each model overrides `train`.
models:
  GAN_T:
    conditions: [tags]
  GAN_ESG:
    conditions: [emotion, style, genre]
  GAN_ESGPT:
    conditions: [emotion, style, genre, painter, tags]

evaluate:
  samples: 50000
  fjd_alpha: 0.5
  min_entry_support: 100
  entry_share: 0.5
  features:
    extractor: inception
    weights: null # a local weights-inception-2015-12-05-6726825d.pth; null downloads it
