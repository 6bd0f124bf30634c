"""Writing `.pkl` files that are laid out as NVIDIA's are, without any of NVIDIA's code."""

import pickle
import sys
import types
from collections import OrderedDict
from pathlib import Path
from unittest import mock

import numpy as np
import torch

LOADER_MODULE = "torch_utils.persistence"
WIDTH = 8


def _reconstruct_persistent_obj(meta):
    raise AssertionError("The pickle's own loader ran.")


_reconstruct_persistent_obj.__module__ = LOADER_MODULE


class Network:
    """Pickles as a persistent module with these tensors. Its source code would make a folder `ran` if it were run."""

    def __init__(self, tensors, **attributes):
        parameters = OrderedDict()
        tensors_of_children = {}
        for key, tensor in tensors.items():
            child, _, rest = key.partition(".")
            if rest:
                tensors_of_children.setdefault(child, {})[rest] = tensor
            else:
                parameters[key] = torch.nn.Parameter(tensor)
        children = {name: Network(own) for name, own in tensors_of_children.items()}
        layer = {"bias_gain": 0.01, "conv_clamp": 256, "act_gain": np.sqrt(2), "_hooks": set()}
        self.state = {"_parameters": parameters, "_buffers": OrderedDict(), "_modules": children} | layer | attributes

    def __reduce__(self):
        return _reconstruct_persistent_obj, ({"module_src": "import os; os.mkdir('ran')", "state": self.state},)


def write_pickle(entries, path="net.pkl"):
    """Pickle a dictionary that may hold `Network`s, and return the file's path."""
    loader = types.ModuleType(LOADER_MODULE)
    loader._reconstruct_persistent_obj = _reconstruct_persistent_obj
    with mock.patch.dict(sys.modules, {"torch_utils": types.ModuleType("torch_utils"), LOADER_MODULE: loader}):
        Path(path).write_bytes(pickle.dumps(entries))
    return Path(path)


def random_generator(constant=(4, 4), colours=3, classes=0):
    """Return a generator with random weights, whose pictures are eight times the size of its `constant`."""
    shapes = {"synthesis.b4.const": (WIDTH, *constant), "mapping.w_avg": (WIDTH,)}
    shapes |= {"mapping.fc0.weight": (WIDTH, 2 * WIDTH if classes else WIDTH), "mapping.fc0.bias": (WIDTH,)}
    if classes:
        shapes |= {"mapping.embed.weight": (WIDTH, classes), "mapping.embed.bias": (WIDTH,)}
    for scale in (1, 2, 4, 8):
        block = f"synthesis.b{4 * scale}"
        convs = ["conv1"] if scale == 1 else ["conv0", "conv1"]
        for layer in (*convs, "torgb"):
            shapes |= {f"{block}.{layer}.affine.weight": (WIDTH, WIDTH), f"{block}.{layer}.affine.bias": (WIDTH,)}
        for conv in convs:
            shapes |= {
                f"{block}.{conv}.weight": (WIDTH, WIDTH, 3, 3),
                f"{block}.{conv}.bias": (WIDTH,),
                f"{block}.{conv}.noise_strength": (),
                f"{block}.{conv}.noise_const": (constant[0] * scale, constant[1] * scale),
            }
        shapes |= {f"{block}.torgb.weight": (colours, WIDTH, 1, 1), f"{block}.torgb.bias": (colours,)}
    rng = torch.Generator().manual_seed(0)
    tensors = {name: torch.randn(shape, generator=rng) for name, shape in shapes.items()}
    return Network(tensors, z_dim=WIDTH, w_dim=WIDTH, c_dim=classes, img_resolution=32, img_channels=colours)
