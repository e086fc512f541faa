from importlib.util import find_spec

import pytest

from drcore.methods.registry import METHODS

VARIANTS = {name: (name, {}) for name in METHODS} | {
    "sklearn-tsne": ("tsne", {"library": "sklearn"})
}


def require(name):
    if not all(map(find_spec, METHODS[name].modules)):
        pytest.skip(f"{name} needs the {METHODS[name].extra} extra")
