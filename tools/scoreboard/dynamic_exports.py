"""Export the dynamic models that accepted sizes are scored on: real architectures, made narrow, with random weights.

    python -m tools.scoreboard.dynamic_exports FOLDER

Needs torch, torchvision, transformers, timm, ultralytics and onnxscript, which onnxlint itself doesn't.
"""

# torch is not installed where types are checked, so nn.Module is Any there.
# mypy: allow-subclassing-any

import contextlib
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import click
import timm
import torch
import transformers
from torch import Tensor, nn

from tools.fusion.exports import ENCODER, FirstOutput, example_input

#: A name stands for a dynamic axis.
Axes: TypeAlias = dict[str, tuple[int | str, ...]]
Settings: TypeAlias = dict[str, Any]

TEXT: Settings = {"vocab_size": 256, "attn_implementation": "eager", **ENCODER}
TOKENS: Axes = dict.fromkeys(("input_ids", "attention_mask"), ("batch", "seq"))
PIXELS: Axes = {"pixel_values": ("batch", 3, "height", "width")}
AUDIO: Axes = {"input_values": ("batch", "samples")}
EXAMPLE = {"batch": 2, "seq": 7, "past": 5, "total": 12, "height": 224, "width": 224, "samples": 4000, "frames": 200}
SPEECH: Settings = {"conv_dim": (32,) * 7, "num_conv_pos_embeddings": 16, **TEXT}
SEQ2SEQ: Settings = {"d_model": 128, "vocab_size": 256, "pad_token_id": 0, "attn_implementation": "eager"} | {
    f"{side}_{name}": size
    for side in ("encoder", "decoder")
    for name, size in (("layers", 2), ("attention_heads", 2), ("ffn_dim", 256))
}
STAGES: Settings = {"depths": (1, 1, 1, 1), "hidden_sizes": (16, 32, 64, 128)}


class Network(NamedTuple):
    make: Callable[[], nn.Module]
    inputs: Axes


class Cached(nn.Module):
    """A decoder that takes and returns its keys and values."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> list[Tensor]:
        tokens, mask, *past = inputs
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        states = self.model(input_ids=tokens, attention_mask=mask, past_key_values=cache, use_cache=True)[0]
        return [states, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))]


class UNet(nn.Module):
    def __init__(self, padding: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(nn.Conv2d(a, b, 3, padding=padding) for a, b in ((3, 8), (8, 16), (16, 32), (32, 64)))
        self.up = nn.ModuleList(nn.ConvTranspose2d(c, c // 2, 2, 2) for c in (64, 32, 16))
        self.merge = nn.ModuleList(nn.Conv2d(c, c // 2, 3, padding=padding) for c in (64, 32, 16))
        self.crops = not padding

    def forward(self, *inputs: Tensor) -> Tensor:
        skips = [self.down[0](inputs[0]).relu()]
        for conv in self.down[1:]:
            skips.append(conv(nn.functional.max_pool2d(skips[-1], 2)).relu())
        x = skips.pop()
        for up, merge in zip(self.up, self.merge, strict=True):
            x, skip = up(x), skips.pop()
            x = merge(torch.cat([x, skip[..., : x.shape[2], : x.shape[3]] if self.crops else skip], 1)).relu()
        return x


class Plain(nn.Module):
    """Gives a model positional inputs and its first output, or that under `key`."""

    def __init__(self, model: nn.Module, key: int | str | None = None) -> None:
        super().__init__()
        self.model, self.key = model, key

    def forward(self, *inputs: Tensor) -> Tensor:
        result = self.model(*inputs)
        return result if self.key is None else result[self.key]


def _made(name: str, settings: dict[str, Any]) -> nn.Module:
    kind = getattr(transformers, name)
    return kind(kind.config_class(**settings))


def library(name: str, inputs: Axes, part: str = "", **settings: Any) -> Network:
    return Network(lambda: FirstOutput(_made(name, settings).get_submodule(part), list(inputs)), inputs)


def decoder(name: str, part: str = "", **settings: Any) -> Network:
    past: Axes = {f"past.{layer}.{kind}": ("batch", 2, "past", 64) for layer in (0, 1) for kind in ("key", "value")}
    inputs: Axes = {"input_ids": ("batch", "seq"), "attention_mask": ("batch", "total"), **past}
    return Network(lambda: Cached(_made(name, settings).get_submodule(part)), inputs)


def vision(name: str, **settings: Any) -> Network:
    return Network(lambda: Plain(timm.create_model(name, num_classes=8, **settings)), PIXELS)


def yolo(name: str, dynamic_grid: bool = True) -> Network:
    def make() -> nn.Module:
        from ultralytics import YOLO

        model = YOLO(f"{name}.yaml").model
        head = model.model[-1]
        head.export, head.format, head.dynamic = True, "onnx", dynamic_grid
        model.eval()(torch.zeros(2, 3, 224, 224))  # the head keeps the grid of its last input
        return Plain(model)

    return Network(make, {"images": PIXELS["pixel_values"]})


TUNING = {
    "yolov8n": yolo("yolov8n"),
    "yolov8n_baked_grid": yolo("yolov8n", dynamic_grid=False),
    "unet": Network(lambda: UNet(1), PIXELS),
    "swin": library("SwinModel", PIXELS, embed_dim=16, depths=(2, 2), num_heads=(1, 2)),
    "vit": vision("vit_tiny_patch16_224", depth=2),
    "bert": library("BertModel", TOKENS, **TEXT),
    "llama": decoder("LlamaModel", **TEXT),
    "wav2vec2": library("Wav2Vec2Model", AUDIO, **SPEECH),
    "whisper_encoder": library(
        "WhisperModel", {"input_features": ("batch", 80, "frames")}, "encoder", max_source_positions=100, **SEQ2SEQ
    ),
}
HELD_OUT = {
    "yolo11n": yolo("yolo11n"),
    "yolov10n": yolo("yolov10n"),
    "unet_unpadded": Network(lambda: UNet(0), PIXELS),
    "swinv2": library("Swinv2Model", PIXELS, embed_dim=16, depths=(2, 2), num_heads=(1, 2)),
    "segformer": library("SegformerForSemanticSegmentation", PIXELS, num_attention_heads=(1, 1, 2, 2), **STAGES),
    "convnext": library("ConvNextModel", PIXELS, **STAGES),
    "inception": vision("inception_v3"),
    "roberta": library("RobertaModel", TOKENS, **TEXT),
    "t5_encoder": library("T5EncoderModel", TOKENS, d_model=128, d_ff=256, num_layers=2, num_heads=2, vocab_size=256),
    "gpt2": decoder("GPT2Model", **TEXT),
    "whisper_decoder": decoder("WhisperForCausalLM", "model.decoder", **SEQ2SEQ),
    "hubert": library("HubertModel", AUDIO, **SPEECH),
}
WITH_DYNAMO = ("bert", "gpt2", "llama", "unet", "wav2vec2", "yolo11n", "yolov10n", "yolov8n")


def export(network: Network, dynamo: bool, path: Path) -> None:
    torch.manual_seed(0)
    sizes = {
        name: tuple(EXAMPLE[a] if isinstance(a, str) else a for a in axes) for name, axes in network.inputs.items()
    }
    inputs = tuple(example_input(name, shape, torch.float32) for name, shape in sizes.items())
    named = {name: {i: a for i, a in enumerate(axes) if isinstance(a, str)} for name, axes in network.inputs.items()}
    axes: dict[str, Any] = {"dynamic_shapes": (tuple(named.values()),)} if dynamo else {"dynamic_axes": named}
    with contextlib.redirect_stdout(io.StringIO()):
        model = network.make().eval()
        options = {"opset_version": 18, "dynamo": dynamo, "external_data": False, "input_names": list(named)}
        torch.onnx.export(model, inputs, path, **options, **axes)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    for subset, networks in (("tuning", TUNING), ("held-out", HELD_OUT)):
        (folder / subset).mkdir(parents=True, exist_ok=True)
        for name, network in networks.items():
            for exporter in ("torchscript", "dynamo") if name in WITH_DYNAMO else ("torchscript",):
                path = folder / subset / f"{name}.{exporter}.onnx"
                try:
                    if not path.exists():
                        export(network, exporter == "dynamo", path)
                except Exception as error:  # Exporters fail in many ways; the rest still count.
                    click.echo(f"{path.name}: not exported: {error!r:.300}")


if __name__ == "__main__":
    main()
