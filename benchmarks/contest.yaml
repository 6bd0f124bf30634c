# The variants that contest.py can train. Each is a `train` section of params.yaml.
default: {}

published:
  recipe: stylegan2-ada
  texts: one

# StyleGAN2-ADA with a higher rate, the feature critic and the steering losses: the `folder` preset of version 0.1.0.
tuned-stylegan2:
  recipe: stylegan2-ada
  batch: 16
  learning_rate: auto
  r1_gamma: 1.0
  path_length_weight: 0
  style_mixing: 0.5
  ema_kimg: 2
  mismatch_weight: 1
  adherence_weight: 2
  variety_weight: 6
  feature_critic: {weight: 1}
  masking: {p: 0.33, varied: true}
  network: {z_dim: 64, projection_layers: 0}
