"""Writes clipped.json: sums of clipped per-row gradients, for the models in models.c.

They come from torch.func, and must agree with Opacus wherever it supports the model."""

import json
import math
from pathlib import Path

import torch
import torch.nn.functional as F
from opacus import GradSampleModule
from opacus.optimizers import DPOptimizer
from torch import nn

torch.set_default_dtype(torch.float64)
ROWS = 7


def pattern(salt, *shape):
    i = torch.arange(math.prod(shape)) + 1000 * salt
    return ((i * i * 7 + i * 13) % 8191 % 127).reshape(shape)


def wave(salt, *shape):
    """Multiples of 1/64 in (-1, 1), as in models.c."""
    return (pattern(salt, *shape) - 63) / 64


class Cnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.hidden, self.head = nn.Conv2d(1, 3, 3), nn.Linear(12, 6), nn.Linear(6, 3)
        self.tables = [wave(20, ROWS, 1, 6, 6), pattern(21, ROWS) % 3]

    def forward(self, images, classes):
        features = F.max_pool2d(F.relu(self.conv(images)), 2).flatten(1)
        return F.cross_entropy(self.head(F.relu(self.hidden(features))), classes)


class Grouped(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(2, 4, 3, stride=2, padding=2, dilation=2, groups=2)
        self.norm = nn.GroupNorm(2, 4)
        self.depthwise = nn.Conv2d(4, 4, 2, groups=4)
        self.head = nn.Linear(16, 2)
        self.tables = [wave(20, ROWS, 2, 6, 6), wave(21, ROWS, 2)]

    def forward(self, images, targets):
        features = self.depthwise(torch.tanh(self.norm(self.conv(images))))
        return F.mse_loss(self.head(features.flatten(1)), targets)


class TwoInputs(nn.Module):
    def __init__(self):
        super().__init__()
        self.times, self.first = nn.Embedding(5, 6), nn.Linear(4, 6)
        self.norm, self.head = nn.LayerNorm(6), nn.Linear(6, 4)
        self.tables = [pattern(20, ROWS) % 5, wave(21, ROWS, 4), wave(22, ROWS, 4)]

    def forward(self, time, x, targets):
        return F.mse_loss(self.head(F.silu(self.norm(self.first(x) + self.times(time)))), targets)


class Attention(nn.Module):
    """Tokens are padded with -1, the head is the embedding again, and one weight is frozen."""

    def __init__(self):
        super().__init__()
        self.words, self.query, self.key, self.places = (
            nn.Parameter(torch.empty(shape)) for shape in [(4, 6), (6, 6), (6, 6), (5, 6)]
        )
        self.key.requires_grad_(False)
        tokens = pattern(20, ROWS, 5) % 4
        tokens[torch.arange(5) > torch.arange(ROWS)[:, None] % 5] = -1
        self.tables = [tokens, pattern(21, ROWS) % 4]

    def forward(self, tokens, classes):
        present = tokens >= 0
        x = F.embedding(tokens.clamp(min=0), self.words) + self.places
        scores = F.linear(x, self.query) @ F.linear(x, self.key).transpose(1, 2)
        mixed = scores.masked_fill(~present[:, None], -math.inf).softmax(2) @ x
        return F.cross_entropy(F.linear((mixed * present[..., None]).sum(1), self.words), classes)


class Upsampler(nn.Module):
    """Has a transposed convolution, batch norm in evaluation, a learned divisor and a penalty."""

    def __init__(self):
        super().__init__()
        self.up = nn.ConvTranspose1d(2, 4, 3, stride=2, groups=2)
        self.gain, self.shift = nn.Parameter(torch.empty(4)), nn.Parameter(torch.empty(4))
        self.tables = [wave(20, ROWS, 2, 3), wave(21, ROWS, 4, 7)]

    def forward(self, x, targets):
        y = F.batch_norm(self.up(x), wave(30, 4), wave(31, 4) + 1, self.gain, self.shift)
        return F.l1_loss(y / (self.shift[:, None] + 2), targets) + (self.gain * self.gain).sum() / 8


def rows_gradients(model):
    trained = {name: p.detach() for name, p in model.named_parameters() if p.requires_grad}

    def loss(parameters, *row):
        return torch.func.functional_call(model, parameters, tuple(x[None] for x in row))

    each = torch.func.vmap(torch.func.grad(loss), (None, *(0 for _ in model.tables)))
    return [gradient.flatten(1) for gradient in each(trained, *model.tables).values()]


def clipped_sum(gradients, clip):
    return (gradients * (clip / gradients.norm(dim=1, keepdim=True)).clamp(max=1)).sum(0)


def by_opacus(model, clip):
    sgd = torch.optim.SGD(model.parameters(), lr=0)
    private = DPOptimizer(sgd, noise_multiplier=0, max_grad_norm=clip, expected_batch_size=1)
    GradSampleModule(model)(*model.tables).backward()
    private.pre_step()
    return torch.cat([p.grad.flatten() for p in model.parameters()])


def entry(model, opacus):
    for salt, parameter in enumerate(model.parameters()):
        parameter.data = wave(salt, *parameter.shape) / 2
    parts = rows_gradients(model)
    clip = float(f"{torch.cat(parts, 1).norm(dim=1).median():.2g}")
    flat = clipped_sum(torch.cat(parts, 1), clip)
    if opacus:
        torch.testing.assert_close(flat, by_opacus(model, clip), rtol=1e-4, atol=1e-5)
    per_layer = torch.cat([clipped_sum(part, clip / math.sqrt(len(parts))) for part in parts])
    sums = {"flat": flat, "per_layer": per_layer}
    return {"clip": clip} | {k: [float(f"{x:.6g}") for x in v.tolist()] for k, v in sums.items()}


if __name__ == "__main__":
    entries = {
        "cnn": entry(Cnn(), opacus=True),
        "grouped": entry(Grouped(), opacus=True),
        "two_inputs": entry(TwoInputs(), opacus=True),
        "attention": entry(Attention(), opacus=False),
        "upsampler": entry(Upsampler(), opacus=False),
    }
    lines = ",\n".join(f'"{k}":{json.dumps(v, separators=(",", ":"))}' for k, v in entries.items())
    Path(__file__).with_name("clipped.json").write_text(f"{{\n{lines}\n}}\n")
