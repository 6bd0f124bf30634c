"""Models and runs on disk, and weights that come from elsewhere.

| Subject | Modules |
|---|---|
| A model's folder | `model_files` is the format, `saving` writes it, and `models` loads it |
| What a model knows of its dataset | `frequencies`; `sharing` takes out what an old model knew too much |
| Finding a model | `locating` reads a model's name, and `history` keeps the earlier ones |
| A run's folder | `runs`, with its `checkpoints`, its `snapshots` and the `inventory` of its pictures |
| How a run begins | `starting` |
| NVIDIA's files | `importing` |
"""
