"""How a run begins.

`planning` chooses between resuming, going on from earlier weights and starting afresh, and `comparing` tells it which
settings differ. `warm_starts` reads the earlier weights, and `transfer` copies them into the new networks.
"""
