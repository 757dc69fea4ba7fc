"""A U-Net with a time step, recurrent networks and a network on volumes, to run and to train."""

import math

import numpy as np
import torch
from fixture_builder import FIXTURES, record
from fixture_torch import export, trained
from fixture_training import write
from torch import nn
from torch.nn import functional as F


class UNet(nn.Module):
    def __init__(self, width=4):
        super().__init__()
        self.width = width
        self.time = nn.Sequential(nn.Linear(2 * width, width), nn.SiLU())
        self.first = nn.Conv2d(1, width, 3, padding=1)
        self.norm = nn.GroupNorm(2, width)
        self.down = nn.Conv2d(width, width, 3, 2, 1)
        self.last = nn.Conv2d(3 * width, 1, 1)

    def forward(self, x, step):
        rates = torch.exp(-math.log(10000) * torch.arange(self.width) / self.width)
        angles = step[:, None].float() * rates
        time = self.time(torch.cat([angles.sin(), angles.cos()], 1))
        skip = F.silu(self.norm(self.first(x)) + time[:, :, None, None])
        low = F.leaky_relu(self.down(skip), 0.2)
        smooth = F.interpolate(low, skip.shape[2:], mode="bilinear")
        return self.last(torch.cat([skip, smooth, F.interpolate(low, scale_factor=2)], 1))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(2, 3, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(6, 4, batch_first=True)
        self.last = nn.Linear(4, 10)

    def forward(self, x):
        return self.last(self.gru(self.lstm(x)[0])[1][0])


class Volumes(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Conv3d(2, 4, (3, 2, 1), (2, 1, 1), (1, 0, 0), groups=2)
        self.slope = nn.PReLU(4)
        self.up = nn.ConvTranspose3d(4, 2, (3, 1, 2), (2, 1, 1), (1, 0, 0))
        self.mix = nn.Parameter(torch.randn(2, 10, 3))

    def forward(self, x):
        x = F.elu(self.up(self.slope(self.down(x))))
        x = F.max_pool3d(x, (2, 1, 1), 1) + F.avg_pool3d(x, (2, 1, 1), 1)
        x = F.interpolate(x.flatten(2, 3), (3, 3), mode="bicubic").cumsum(3).tril()
        return torch.einsum("bchw,ckw->bk", F.hardswish(x), self.mix)


def write_all():
    torch.manual_seed(5)
    unet, recurrent = trained(UNet()), trained(Recurrent())
    for name, dynamo in (("default", True), ("legacy", False)):
        path = FIXTURES / "runs" / f"torch_unet_{name}.onnx"
        feeds = export(unet, [(1, 4, 4), torch.tensor([1, 2])], path, dynamo, dynamic=True)
        record(path, feeds | {"extra": np.int64([3, 250, 999])})
        path = FIXTURES / "runs" / f"torch_recurrent_{name}.onnx"
        record(path, export(recurrent, [(3, 2)], path, dynamo, dynamic=not dynamo))

    rng = np.random.default_rng(5)
    labels = np.int64([3, 1, 4, 9])
    options = dict(dynamo=False, do_constant_folding=False, clip=1)
    options |= dict(dynamic_axes={"x": {0: "batch"}})
    write("recurrent", recurrent, [rng.normal(size=(4, 3, 2)).astype("f")], labels, **options)
    rows = rng.normal(size=(4, 2, 4, 3, 2)).astype("f")
    write("volumes", Volumes().eval(), [rows], labels, **options)
