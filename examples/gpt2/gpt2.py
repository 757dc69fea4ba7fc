"""The work in the clear around generate.c: the owner's export, and the client's tokens."""

import argparse
from pathlib import Path

import numpy as np
import torch
import transformers


class Step(torch.nn.Module):
    """Takes new tokens and the cache so far; gives the last token's logits and the longer cache."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, ids: torch.Tensor, past: list[torch.Tensor]) -> list[torch.Tensor]:
        cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        logits = self.network(ids, past_key_values=cache, logits_to_keep=1).logits[:, 0]
        return [logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))]


def export(name: str, path: Path) -> None:
    network = transformers.AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager")
    config = network.config
    shape = (1, config.n_head, 3, config.n_embd // config.n_head)
    past = [torch.zeros(shape) for _ in range(2 * config.n_layer)]
    sizes = [{1: "new"}, [{2: "past"}] * len(past)]
    example = (torch.zeros(1, 2, dtype=torch.long), past)
    torch.onnx.export(Step(network).eval(), example, path, dynamic_shapes=sizes, verbose=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=("export", "encode", "decode"))
    parser.add_argument("file", type=Path)
    parser.add_argument("prompt", nargs="?", default="", help="for encode")
    parser.add_argument("--model", default="openai-community/gpt2", help="a hub name or a folder")
    args = parser.parse_args()
    if args.job == "export":
        export(args.model, args.file)
        return
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
    if args.job == "decode":
        print(tokenizer.decode(np.load(args.file)[0]))
    elif args.prompt:
        np.save(args.file, np.int64([tokenizer.encode(args.prompt)]))
    else:
        parser.error("encode needs a prompt")


if __name__ == "__main__":
    main()
