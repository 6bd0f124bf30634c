# `persist: true` keeps DVC from deleting an output before its stage runs. Impasto replaces it once the new one is whole.
# `cache: false` keeps the outputs that hold your pictures out of DVC's cache, and so out of `dvc push`.
stages:
  crawl:
    cmd: impasto crawl sample --out data/crawl
    deps:
      - crawler/impasto_crawler
      - core/impasto_core/inputs
    params:
      - crawl
    outs:
      - data/crawl:
          cache: false
          persist: true

  dataset:
    cmd: impasto dataset build --out data/dataset --metrics metrics/dataset.json
    deps:
      - ${dataset.images}
      - dataset/impasto_dataset
      - core/impasto_core/inputs
    params:
      - dataset
    outs:
      - data/dataset:
          cache: false
          persist: true
    metrics:
      - metrics/dataset.json:
          cache: false
          persist: true

  train:
    foreach: ${models}
    do:
      cmd: impasto train --name ${key} --dataset data/dataset --out models/${key} --match-code
      deps:
        - data/dataset
        - dataset/impasto_dataset
        - training/impasto_training
        - core/impasto_core/inputs
      params:
        - train
        - models.${key}
      outs:
        - models/${key}:
            persist: true
        - reports/${key}/training:
            persist: true
      metrics:
        - reports/${key}/live/metrics.json:
            cache: false
            persist: true
      plots:
        - reports/${key}/live/plots:
            x: step
            x_label: Pictures seen
            persist: true

  evaluate:
    foreach: ${models}
    do:
      cmd: impasto evaluate models/${key} --dataset data/dataset --out metrics/${key}.json
      deps:
        - data/dataset
        - models/${key}
        - reviews
        - dataset/impasto_dataset
        - training/impasto_training
        - evaluation/impasto_evaluation
        - core/impasto_core/inputs
      params:
        - evaluate
      outs:
        - reports/${key}/evaluation:
            cache: false
            persist: true
        - metrics/${key}.details.json:
            cache: false
            persist: true
      metrics:
        - metrics/${key}.json:
            cache: false
            persist: true
      plots:
        - reports/${key}/samples.png:
            cache: false
            persist: true
