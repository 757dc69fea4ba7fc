"""Reads Fashion-MNIST as Debian's dataset-fashion-mnist package installs it."""

import functools
import gzip
import math
import struct
from pathlib import Path

FOLDER = Path("/usr/share/datasets/fashion-mnist")
SIDE = 28
CLASSES = 10


@functools.cache
def _read_idx(name: str) -> bytes:
    """Returns the bytes after an IDX header, whose fourth byte counts its dimensions."""
    data = gzip.decompress((FOLDER / name).read_bytes())
    shape = struct.unpack_from(f">{data[3]}I", data, 4)
    values = data[4 + 4 * len(shape) :]
    if len(values) != math.prod(shape):
        raise ValueError(f"{FOLDER / name} is damaged; reinstall dataset-fashion-mnist")
    return values


def read_images(split: str) -> bytes:
    """Returns the pixels, 0 to 255, of the split "train" or "t10k"."""
    return _read_idx(f"{split}-images-idx3-ubyte.gz")


def read_labels(split: str) -> bytes:
    return _read_idx(f"{split}-labels-idx1-ubyte.gz")
