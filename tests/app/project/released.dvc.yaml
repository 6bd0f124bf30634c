stages:
  crawl:
    cmd: impasto crawl sample --out data/crawl
    deps:
      - crawler/impasto_crawler
    params:
      - crawl
    outs:
      - data/crawl

  dataset:
    cmd: impasto dataset build --out data/dataset --metrics metrics/dataset.json
    deps:
      - ${dataset.images}
      - dataset/impasto_dataset
    params:
      - dataset
    outs:
      - data/dataset
    metrics:
      - metrics/dataset.json:
          cache: false

  train:
    foreach: ${models}
    do:
      cmd: impasto train --name ${key} --dataset data/dataset --out models/${key} --match-code
      deps:
        - data/dataset
        - dataset/impasto_dataset
        - training/impasto_training
      params:
        - train
        - models.${key}
      outs:
        - models/${key}
      plots:
        - reports/${key}/training:
            x: kimg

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
      params:
        - evaluate
      outs:
        - reports/${key}/evaluation
      metrics:
        - metrics/${key}.json:
            cache: false
      plots:
        - reports/${key}/samples.png:
            cache: false
