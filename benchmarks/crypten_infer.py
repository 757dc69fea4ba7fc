"""Times CrypTen on an ONNX model held by party 0 and an input held by party 1."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from crypten_import import crypten, run_parties

MODEL_OWNER = 0
CLIENT = 1


def party(args: argparse.Namespace) -> None:
    link = crypten.communicator.get()
    with args.model.open("rb") as file:
        model = crypten.nn.from_onnx(file).eval().encrypt(src=MODEL_OWNER)
    image = torch.from_numpy(np.load(args.input))
    seconds, outputs = [], []
    for _ in range(args.runs):
        link.barrier()
        start = time.perf_counter()
        with crypten.no_grad():
            result = model(crypten.cryptensor(image, src=CLIENT))
        words = result.reveal(dst=CLIENT)
        seconds.append(time.perf_counter() - start)
        if link.get_rank() == CLIENT:
            # Decoded here, because get_plain_text is off by 1.0 on some negative values.
            outputs.append(words.numpy() / result.encoder.scale)
    if link.get_rank() == CLIENT:
        np.savez(args.output, seconds=seconds, outputs=outputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("input", type=Path)
    parser.add_argument("output", type=Path, help="an .npz file of each run's seconds and outputs")
    parser.add_argument("provider", choices=("TFP", "TTP"))
    parser.add_argument("runs", type=int)
    run_parties(party, parser.parse_args())


if __name__ == "__main__":
    main()
