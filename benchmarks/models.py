"""Exports the benchmark's networks to ONNX, with an input and ONNX Runtime's answer to it."""

import argparse
import logging
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import skimage.data
import timm
import torch
import torchvision
from cases import EXPORTERS, NETWORKS, PROBES, Case
from torch import nn
from torchvision.transforms import v2 as transforms

IMAGE_SIZE = 224
LARGEST_RANDOM_LOGIT = 10.0
CALIBRATION_CROPS_PER_PHOTO = 4

NORMALISE = transforms.Compose(
    [
        transforms.ToDtype(torch.float32, scale=True),
        transforms.Normalize(mean=[0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225]),
    ]
)


def photograph() -> torch.Tensor:
    """Returns scikit-image's photograph of a cat, prepared as ImageNet models expect."""
    prepare = transforms.Compose(
        [transforms.ToImage(), transforms.Resize(256), transforms.CenterCrop(IMAGE_SIZE), NORMALISE]
    )
    return prepare(skimage.data.chelsea()).as_subclass(torch.Tensor).unsqueeze(0)


def calibration_batch() -> torch.Tensor:
    """Returns random crops of photographs other than the one that is classified."""
    photos = [
        skimage.data.astronaut(),
        skimage.data.coffee(),
        skimage.data.rocket(),
        skimage.data.stereo_motorcycle()[0],
    ]
    crop = transforms.Compose(
        [transforms.ToImage(), transforms.RandomResizedCrop(IMAGE_SIZE), NORMALISE]
    )
    return torch.stack([crop(p) for p in photos for _ in range(CALIBRATION_CROPS_PER_PHOTO)])


@torch.no_grad()
def random_network(name: str) -> nn.Module:
    """Returns a torchvision network with random weights and logits of a realistic size.

    A fresh MobileNetV2 has logits near 1e-9, which an answer of all zeros would match.
    """
    network = torchvision.models.get_model(name, weights=None)
    norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
    if norms:
        for norm in norms:
            norm.momentum = 1.0  # The running statistics become those of the one batch.
        network.train()(calibration_batch())
    scale = LARGEST_RANDOM_LOGIT / network.eval()(photograph()).max()
    for parameter in network.classifier[-1].parameters():
        parameter.mul_(scale)
    return network


class Probe(nn.Module):
    """A small model that ends in a shared value, with or without one more ReLU on it.

    A ReLU on a product, or on a sum with a more precise weight, would merge with that value's
    truncation and look cheaper than it is. A difference of two ReLUs needs no truncation.
    """

    def __init__(self, last_relu: bool) -> None:
        super().__init__()
        self.left = nn.Conv2d(3, 16, 3, padding=1)
        self.right = nn.Conv2d(3, 16, 3, padding=1)
        self.last_relu = last_relu

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        value = self.left(image).relu() - self.right(image).relu()
        return value.relu() if self.last_relu else value


def build(name: str) -> nn.Module:
    torch.manual_seed(0)
    if name in PROBES:
        return Probe(last_relu=name == "probe_with_relu").eval()
    if name in ("resnet18", "resnet50"):
        return timm.create_model(f"hf_hub:timm/{name}.a1_in1k", pretrained=True).eval()
    return random_network(name)


def export(network: nn.Module, image: torch.Tensor, case: Case) -> None:
    if case.exporter == "legacy":
        options = {"dynamo": False, "dynamic_axes": {"input": {0: "batch"}, "output": {0: "batch"}}}
    else:
        options = {"dynamic_shapes": ({0: torch.export.Dim("batch")},)}
    # An example batch of one would be taken for a constant.
    example = torch.cat([image, image])
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (example,),
            case.model,
            input_names=["input"],
            output_names=["output"],
            verbose=False,
            **options,
        )


def prepare(case: Case) -> None:
    image = photograph()
    export(build(case.name), image, case)
    np.save(case.input, image.numpy())
    # The oracle runs the exported file, since an exporter may itself differ from PyTorch.
    session = onnxruntime.InferenceSession(case.model, providers=["CPUExecutionProvider"])
    # Written last, because its presence marks the case as complete.
    np.save(case.expected, session.run(None, {"input": image.numpy()})[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("name", choices=NETWORKS + PROBES)
    parser.add_argument("exporter", choices=EXPORTERS)
    args = parser.parse_args()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    args.folder.mkdir(parents=True, exist_ok=True)
    prepare(Case(args.folder, args.name, args.exporter))


if __name__ == "__main__":
    main()
