crawl: {paintings: 12, seed: 0}
dataset: {images: data/crawl, min_support: 2, resolution: 32}
train:
  recipe: stylegan2-ada
  kimg: 0.032
  batch: 4
  precision: float32
  mirror: true
  ada: {p: 0.5, speed_kimg: 1}
  network: {z_dim: 8, w_dim: 4, projection_layers: 1, channel_base: 128, channel_max: 4}
models:
  main: {}
  unmasked:
    conditions: [style, genre, emotion]
    masking: {p: 0}
  logo:
    recipe: iwgan-lc
    conditions: [style]
    logo: {z_dim: 8, width: 4, critic_steps: 2}
evaluate:
  samples: 12
  min_entry_support: 4
  adherence: {samples: 8}
  copies: {samples: 0}
  features: {extractor: dinov2-small, size: 28}
