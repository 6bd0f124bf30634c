"""Models and runs on disk, and weights that come from elsewhere.

| Subject | Modules |
|---|---|
| A model's folder | `model_files` is the format, `saving` writes it, `models` loads it |
| What a model knows of its dataset | `frequencies` |
| Finding a model | `locating` reads a model's name, `history` keeps the earlier ones |
| A run's folder | `runs`, `checkpoints` |
| How a run begins | `planning` decides, with the help of `comparing` and `inventory` |
| Beginning with earlier weights | `warm_starts` reads them, `transfer` copies them |
| NVIDIA's files | `importing` |
"""
