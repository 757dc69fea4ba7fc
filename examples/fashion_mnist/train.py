"""Trains the demo's network in the clear and writes model.onnx beside this script.

Needs torch, onnx, onnxruntime and Debian's dataset-fashion-mnist.
"""

from pathlib import Path

import dataset
import onnxruntime
import torch
from torch import nn

import onnx

MODEL = Path(__file__).with_name("model.onnx")
EPOCHS = 4
BATCH = 128


class ScalePixels(nn.Module):
    """Brings raw pixels into [0, 1). A power of two is exact in fixed point."""

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return pixels * 2**-8


def block(inputs: int, outputs: int) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]


def build() -> nn.Module:
    features = 16 * (dataset.SIDE // 4) ** 2
    head = [nn.Flatten(), nn.Linear(features, 64), nn.ReLU(), nn.Linear(64, dataset.CLASSES)]
    return nn.Sequential(ScalePixels(), *block(1, 8), *block(8, 16), *head)


def load(split: str) -> tuple[torch.Tensor, torch.Tensor]:
    images = torch.frombuffer(bytearray(dataset.read_images(split)), dtype=torch.uint8)
    labels = torch.frombuffer(bytearray(dataset.read_labels(split)), dtype=torch.uint8)
    return images.reshape(-1, 1, dataset.SIDE, dataset.SIDE).float(), labels.long()


def train(network: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> None:
    steps = len(images) // BATCH
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=EPOCHS * steps)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(images)).split(BATCH)[:steps]:
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(images[rows]), labels[rows]).backward()
            optimiser.step()
            schedule.step()


def export(network: nn.Module, example: torch.Tensor, path: Path) -> None:
    # The older exporter writes one file, and stores no stack traces or local paths in it.
    torch.onnx.export(
        network.eval(),
        (example,),
        path,
        input_names=["pixels"],
        output_names=["logits"],
        dynamic_axes={"pixels": {0: "batch"}, "logits": {0: "batch"}},
        dynamo=False,
    )
    onnx.checker.check_model(path)


def main() -> None:
    torch.manual_seed(0)
    network = build()
    train(network, *load("train"))
    images, labels = load("t10k")
    export(network, images[:2], MODEL)
    session = onnxruntime.InferenceSession(MODEL, providers=["CPUExecutionProvider"])
    logits = session.run(None, {"pixels": images.numpy()})[0]
    print(f"test accuracy: {(logits.argmax(axis=1) == labels.numpy()).mean():.2%}")


if __name__ == "__main__":
    main()
