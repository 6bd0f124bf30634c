# Sage et al. 2018, "Logo Synthesis and Manipulation with Clustered GANs", sized for minutes on two cores.
# docs/logos.md has the published sizes, and docs/settings.md explains every key.
crawl:
  sites: null # `impasto init --sites FILE` crawls these in place of the brand icons

dataset:
  images: data/crawl
  resolution: 32
  clean:
    sharp: false # drop pictures that had to be scaled up
    faces: false
    # Choose these three from data/dataset/by-size.png and by-white.png.
    clean_bytes: null
    worst_bytes: null
    min_white: 0

cluster:
  clusters: 16
  method: resnet50 # or autoencoder, or dinov2-small
  size: 112

train:
  recipe: impasto # the paper's are iwgan-lc, iwgan-ac, iwgan, dcgan-lc and dcgan
  kimg: 64
  warm_start: false # new data starts a new run, so that a clone reproduces the metrics
  seed: 0

# Each model overrides `train`.
models:
  main: {}

evaluate:
  samples: 2000
  adherence:
    samples: 0
  copies:
    samples: 0 # spares a download of 550 MB
  looks:
    samples: 2000
    cornia: null # a folder with the authors' files
  features:
    extractor: dinov2-small
    size: 56
