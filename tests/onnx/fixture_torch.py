"""Small networks as both of PyTorch's exporters write them."""

import torch
from fixture_builder import FIXTURES, record
from torch import nn
from torch.nn import functional as F

import onnx


class Residual(nn.Module):
    """The layers of ResNet, MobileNetV2 and VGG."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 6, 3, 2, 1, bias=False),
            nn.BatchNorm2d(6),
            nn.ReLU(),
            nn.MaxPool2d(3, 2, 1),
        )
        self.block = nn.Sequential(
            nn.BatchNorm2d(6), nn.Conv2d(6, 6, 3, 1, 1, groups=6), nn.ReLU6(), nn.Conv2d(6, 6, 1)
        )
        self.head = nn.Sequential(nn.Linear(30, 12), nn.BatchNorm1d(12), nn.ReLU(), nn.Dropout())
        self.last = nn.Linear(12, 5)

    def forward(self, x):
        x = self.stem(x)
        x = x + self.block(x)
        cells = F.adaptive_avg_pool2d(x, 2)
        pooled = torch.flatten(F.adaptive_avg_pool2d(x, 1), 1)
        return self.last(self.head(torch.cat([cells.view(x.size(0), -1), pooled], 1)))


class Shapes(nn.Module):
    """What people write around their layers, with two inputs and three outputs."""

    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.tensor([0.485, 0.456]))
        self.register_buffer("std", torch.tensor([0.229, 0.224]))
        self.up = nn.ConvTranspose2d(2, 4, 2, 2)
        self.token = nn.Parameter(torch.randn(1, 1, 4))
        self.mix = nn.Linear(4, 3)

    def forward(self, x, extra):
        x = (x - self.mean[:, None, None]) / self.std.view(1, -1, 1, 1)
        x = F.pad(F.pad(x, (1, 0, 0, 1), value=0.5), (0, 1, 1, 0), mode="reflect")
        x = F.avg_pool2d(self.up(x), 3, 3, ceil_mode=True)
        n, c, h, w = x.shape
        x = x.view(n, 2, c // 2, h, w).transpose(1, 2).reshape(n, c, -1)
        a, b = x.chunk(2, 1)
        tokens = torch.cat([a * b, -b], 1)[:, :, ::2].permute(0, 2, 1)
        tokens = torch.cat([self.token.expand(n, -1, -1), tokens, extra.unsqueeze(1)], 1)
        scores = self.mix(tokens)
        return (
            scores.mean(1) + scores[:, 0],
            scores.amax(2).clamp(min=0.1),
            (extra + tokens.sum(1) / 8).argmax(1),
        )


def trained(module):
    """Fresh layers would shrink every difference, and fresh batch norm does nothing."""
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            for part in (layer.weight, layer.running_var):
                nn.init.uniform_(part, 0.5, 1.5)
            for part in (layer.bias, layer.running_mean):
                nn.init.uniform_(part, -0.5, 0.5)
        elif isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="linear")
    return module.eval()


def export(module, shapes, path, dynamo, dynamic=False, **options):
    """A tensor in place of a shape is the example itself."""
    names = ["x", "extra"][: len(shapes)]
    if dynamic and dynamo:
        batch = torch.export.Dim("batch")
        options["dynamic_shapes"] = [{0: batch} for _ in names]
    elif dynamic:
        options["dynamic_axes"] = {name: {0: "batch"} for name in names}
    examples = tuple(s if torch.is_tensor(s) else torch.randn(2, *s) for s in shapes)
    torch.onnx.export(
        module, examples, path, input_names=names, dynamo=dynamo, verbose=False, **options
    )
    model = onnx.load(path, load_external_data=False)
    graph = model.graph
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")  # stack traces
        part.ClearField("doc_string")
    graph.ClearField("value_info")
    path.write_bytes(model.SerializeToString())
    data = path.with_suffix(".onnx.data")
    if data.exists() and not data.stat().st_size:
        data.unlink()
    rows = 3 if dynamic else 2
    return {
        n: torch.randn(rows, *x.shape[1:]).numpy() for n, x in zip(names, examples, strict=True)
    }


def write_all():
    torch.manual_seed(1)
    residual = ("residual", trained(Residual()), [(3, 16, 16)])
    shapes = ("shapes", trained(Shapes()), [(2, 3, 3), (4,)])
    forms = {
        "static": dict(dynamo=True),
        "dynamic": dict(dynamo=True, dynamic=True),
        "legacy_static": dict(dynamo=False),
        "legacy_dynamic": dict(dynamo=False, dynamic=True),
    }
    runs = [(*network, *form) for network in (residual, shapes) for form in forms.items()]
    runs += [
        (*residual, "opset_23", dict(dynamo=True, opset_version=23)),
        (*residual, "opset_7", dict(dynamo=False, opset_version=7)),
        (*residual, "unfolded", dict(dynamo=False, do_constant_folding=False)),
        (*shapes, "opset_11", dict(dynamo=False, dynamic=True, opset_version=11)),
    ]
    for name, module, inputs, form, options in runs:
        path = FIXTURES / "runs" / f"torch_{name}_{form}.onnx"
        record(path, export(module, inputs, path, **options))

    # The older exporter merges the equal ones and zeros of fresh batch norms.
    for name in ("merged", "distinct"):
        module = nn.Sequential(
            nn.BatchNorm1d(4), nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 4)
        ).eval()
        if name == "merged":
            module[3].load_state_dict(module[1].state_dict())
        path = FIXTURES / "secrecy" / f"{name}.onnx"
        export(module if name == "merged" else trained(module), [(4,)], path, dynamo=False)
        merged = any(node.op_type == "Identity" for node in onnx.load(path).graph.node)
        assert merged == (name == "merged")
