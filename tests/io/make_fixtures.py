"""Writes fixtures/ with NumPy, the format's reference. test_npy.c knows the values."""

from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent / "fixtures"
TYPES = ["bool", "float16", "float32", "float64"] + [
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
]


def sample(dtype):
    """Distinct values, so that a wrong order shows, after a few that are hard to hold."""
    index = np.arange(24)
    if dtype.kind == "b":
        values = index % 5 == 0
    elif dtype.kind == "f":
        values = index / 4
        values[:4] = [min(1e9, float(np.finfo(dtype).max)), -99.9995, 5.1, -0.25]
    else:
        values = index
        values[:2] = [min(10**9, np.iinfo(dtype).max), max(-(10**9), np.iinfo(dtype).min)]
    return values.astype(dtype).reshape(2, 3, 4)


def main():
    FOLDER.mkdir(exist_ok=True)
    for name in TYPES:
        values = sample(np.dtype(name))
        np.save(FOLDER / name, values)
        swapped = values.astype(values.dtype.newbyteorder(">"))
        np.save(FOLDER / f"{name}_big_fortran", np.asfortranarray(swapped))
    for version in (2, 3):
        with open(FOLDER / f"version{version}.npy", "wb") as file:
            np.lib.format.write_array(file, sample(np.dtype("float32")), (version, 0))

    others = {
        "scalar": np.float64(5.1),
        "vector": np.array([5.1, -0.25]),
        "empty": np.zeros((0, 3), np.float32),
        "huge_int64": np.array([1, -(2**63)], np.int64),
        "huge_uint64": np.array([1, 2**64 - 1], np.uint64),
        "object": np.array([1, "a"], object),
        "text": np.array(["a"]),
        "complex": np.array([1j]),
        "structured": np.zeros(2, [("age", "i4"), ("mass", "f4")]),
        "dates": np.array(["2020-01-01"], "datetime64[D]"),
        "nine_axes": np.zeros((1,) * 9),
    }
    for name, values in others.items():
        np.save(FOLDER / name, values)
    np.savez(FOLDER / "archive", x=np.zeros(2))


if __name__ == "__main__":
    main()
