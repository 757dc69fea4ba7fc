"""The client's work in the clear for scripts/demo. Needs only Python's standard library."""

import argparse
import ast
import json
import struct
from pathlib import Path

import dataset

# An .npy file of version 1.0 starts with this, a 16-bit length, and a header of that length.
NPY_MAGIC = b"\x93NUMPY\x01\x00"
NPY_HEADER_START = len(NPY_MAGIC) + 2
NPY_ALIGNMENT = 64


def write_images(path: Path, count: int) -> None:
    shape = (count, 1, dataset.SIDE, dataset.SIDE)
    pixels = dataset.read_images("t10k")[: count * dataset.SIDE**2]
    header = repr({"descr": "<f4", "fortran_order": False, "shape": shape})
    header += " " * (-(NPY_HEADER_START + len(header) + 1) % NPY_ALIGNMENT) + "\n"
    values = struct.pack(f"<{len(pixels)}f", *pixels)
    path.write_bytes(NPY_MAGIC + struct.pack("<H", len(header)) + header.encode() + values)


def read_logits(path: Path) -> list[tuple[float, ...]]:
    data = path.read_bytes()
    start = NPY_HEADER_START + struct.unpack_from("<H", data, len(NPY_MAGIC))[0]
    header = ast.literal_eval(data[NPY_HEADER_START:start].decode())
    if header["descr"] != "<f4" or header["shape"][1:] != (dataset.CLASSES,):
        raise SystemExit(f"{path} does not hold rows of {dataset.CLASSES} float32 logits")
    return list(struct.iter_unpack(f"<{dataset.CLASSES}f", data[start:]))


def summarise(logits: Path, report: Path) -> None:
    guesses = [row.index(max(row)) for row in read_logits(logits)]
    labels = dataset.read_labels("t10k")
    right = sum(guess == labels[i] for i, guess in enumerate(guesses))
    costs = json.loads(report.read_text())
    setup, run = costs["setup"], costs["run"]
    print(f"Accuracy  {right / len(guesses):.1%} ({right} of {len(guesses)} images)")
    print(f"Time      {run['seconds']:.2f} s, after {setup['seconds']:.2f} s of set-up")
    print(f"Rounds    {run['rounds']}")
    print(
        f"Traffic   {run['party_bytes'] / 1e6:.1f} MB from the busier party,"
        f" {run['dealer_bytes'] / 1e6:.1f} MB from the dealer"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    images = commands.add_parser("images", help="write the first test images as .npy")
    images.add_argument("count", type=int)
    images.add_argument("file", type=Path)
    summary = commands.add_parser("summary", help="print accuracy and costs")
    summary.add_argument("logits", type=Path)
    summary.add_argument("report", type=Path)
    args = parser.parse_args()
    if args.command == "summary":
        summarise(args.logits, args.report)
    elif 1 <= args.count <= (available := len(dataset.read_labels("t10k"))):
        write_images(args.file, args.count)
    else:
        parser.error(f"the count must be from 1 to {available}")


if __name__ == "__main__":
    main()
