"""Times CrypTen's training steps on an ONNX model held by party 0, and rows from two parties."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from crypten_import import crypten, run_parties

MODEL_OWNER = 0


def pooled(values: torch.Tensor) -> "crypten.CrypTensor":
    return crypten.cat([crypten.cryptensor(half, src=p) for p, half in enumerate(values.chunk(2))])


def party(args: argparse.Namespace) -> None:
    link = crypten.communicator.get()
    with args.model.open("rb") as file:
        model = crypten.nn.from_onnx(file).train().encrypt(src=MODEL_OWNER)
    optimizer = crypten.optim.SGD(model.parameters(), lr=args.lr, momentum=args.momentum)
    criterion = crypten.nn.CrossEntropyLoss(skip_forward=True)
    with np.load(args.batches) as saved:
        images, targets = torch.from_numpy(saved["images"]), torch.from_numpy(saved["targets"])
    seconds = []
    for x, y in zip(images, targets, strict=True):
        link.barrier()
        start = time.perf_counter()
        optimizer.zero_grad()
        criterion(model(pooled(x)), pooled(y)).backward()
        optimizer.step()
        seconds.append(time.perf_counter() - start)
    # Decoded here, because get_plain_text is off by 1.0 on some negative values.
    weights = {name: p.reveal().numpy() / p.encoder.scale for name, p in model.named_parameters()}
    if link.get_rank() == MODEL_OWNER:
        np.savez(args.output, seconds=seconds, **weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("batches", type=Path, help="an .npz file of images and one-hot targets")
    parser.add_argument("output", type=Path, help="an .npz file of seconds and trained weights")
    parser.add_argument("provider", choices=("TFP", "TTP"))
    parser.add_argument("lr", type=float)
    parser.add_argument("momentum", type=float)
    run_parties(party, parser.parse_args())


if __name__ == "__main__":
    main()
