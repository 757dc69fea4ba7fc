"""Writes fixtures/ with NumPy and Python's own writers. The tests know the values."""

import csv
import gzip
import struct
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


def idx(values):
    codes = {"uint8": 8, "int8": 9, "int16": 11, "int32": 12, "float32": 13, "float64": 14}
    header = struct.pack(
        f">2xBB{values.ndim}I", codes[values.dtype.name], values.ndim, *values.shape
    )
    return header + values.astype(values.dtype.newbyteorder(">")).tobytes()


def other_formats():
    for name in ("uint8", "int8", "int16", "int32", "float32", "float64"):
        (FOLDER / f"{name}.idx").write_bytes(idx(sample(np.dtype(name))))
    rows = sample(np.dtype("float64")).reshape(6, 4)
    np.savetxt(FOLDER / "savetxt.csv", rows, delimiter=",", header="a,b,c,d")
    spreadsheets = {
        "excel.csv": ("utf-8-sig", ",", "{:,}".format),
        "german.csv": ("cp1252", ";", lambda value: str(value).replace(".", ",")),
        "unicode.txt": ("utf-16", "\t", str),
    }
    for name, (encoding, delimiter, spell) in spreadsheets.items():
        with open(FOLDER / name, "w", encoding=encoding, newline="") as file:
            writer = csv.writer(file, delimiter=delimiter)
            writer.writerow(["Größe", 'width, in "', "c", "d"])
            writer.writerows([spell(value) for value in row] for row in rows.tolist())
    for name in ("float64.idx", "float64.npy", "unicode.txt"):
        (FOLDER / f"{name}.gz").write_bytes(gzip.compress((FOLDER / name).read_bytes(), mtime=0))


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
    other_formats()


if __name__ == "__main__":
    main()
