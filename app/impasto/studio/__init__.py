"""The studio: a local web page over the public API.

The page, in `static/`, holds all state, and describes each picture as a list of steps (`pictures`). The `server` passes
each request to one of the `endpoints`, together with the `workspace` of the model whose fingerprint it names.
"""
