"""Times CrypTen on transformer_cases.py's BertLayer, written out since it cannot import it."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from crypten_import import crypten, run_parties

MODEL_OWNER = 0
CLIENT = 1


def layer(x: crypten.CrypTensor, weights: dict[str, crypten.CrypTensor]) -> crypten.CrypTensor:
    def linear(name: str, x: crypten.CrypTensor) -> crypten.CrypTensor:
        return x.matmul(weights[f"{name}.weight"].t()) + weights[f"{name}.bias"]

    def norm(name: str, x: crypten.CrypTensor) -> crypten.CrypTensor:
        x = x - x.mean(-1, keepdim=True)
        gain = (x.square().mean(-1, keepdim=True) + 1e-5).inv_sqrt()
        return x * gain * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    q, k, v = (linear(n, x).reshape(-1, 12, 64).transpose(0, 1) for n in ("query", "key", "value"))
    mixed = (q.matmul(k.transpose(1, 2)) / 8).softmax(-1).matmul(v)
    x = norm("first", x + linear("out", mixed.transpose(0, 1).reshape(-1, 768)))
    wide = linear("up", x)
    return norm("second", x + linear("down", wide * ((wide * 0.5**0.5).erf() + 1) / 2))


def party(args: argparse.Namespace) -> None:
    link = crypten.communicator.get()
    stored = torch.load(args.folder / "weights.pt")
    weights = {name: crypten.cryptensor(values, src=MODEL_OWNER) for name, values in stored.items()}
    x = torch.from_numpy(np.load(args.folder / "input0.npy"))
    seconds = []
    for _ in range(args.runs):
        link.barrier()
        start = time.perf_counter()
        with crypten.no_grad():
            result = layer(crypten.cryptensor(x, src=CLIENT), weights)
        words = result.reveal(dst=CLIENT)
        seconds.append(time.perf_counter() - start)
    if link.get_rank() == CLIENT:
        np.savez(args.folder / "crypten", seconds=seconds, output=words / result.encoder.scale)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("provider", choices=("TFP", "TTP"))
    parser.add_argument("runs", type=int)
    run_parties(party, parser.parse_args())


if __name__ == "__main__":
    main()
