"""Export the pretrained models that the FP16 figures are measured on, with real inputs.

    python -m tools.fp16.exports FOLDER --speech WAVS [NAME]...

Needs torch, transformers, timm and scikit-image, and downloads weights from Hugging Face. WAVS is a
folder with four or more 16 kHz recordings, such as librivox/ in Debian's pocketsphinx-testdata.

Each model gets NAME.onnx, NAME.inputs/ for the converters to see, and NAME.unseen/ to judge them on.
"""

# torch is not installed where types are checked, so nn.Module is Any there.
# mypy: allow-subclassing-any

import wave
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np
import skimage.data
import torch
import transformers
from torch import Tensor, nn

Sample = dict[str, Tensor]

SENTENCES = (
    "translate English to German: The house by the river was sold last winter, and nobody has lived there since.",
    "summarize: Heavy rain closed three mountain roads on Monday, and officials expect repairs to take two weeks.",
    "Please answer the following question. What is the boiling point of water at sea level, in degrees Celsius?",
    "She opened the letter, read it twice, and then quietly put it back in the drawer with the others.",
)
PHOTOS = ("astronaut", "chelsea", "coffee", "rocket")
SEEN = 2


def sentences(repo: str, speech: Path) -> list[Sample]:
    """The second and fourth are padded, so that the mask is in use."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(repo)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    padding = [{}, {"padding": "max_length", "max_length": 32}] * 2
    batches = [tokenizer(text, return_tensors="pt", **pad) for text, pad in zip(SENTENCES, padding, strict=True)]
    return [{name: batch[name] for name in ("input_ids", "attention_mask")} for batch in batches]


def photos(repo: str, speech: Path) -> list[Sample]:
    processor = transformers.AutoImageProcessor.from_pretrained(repo)
    size = {"size": {"height": 480, "width": 640}} if "detr" in repo else {}
    images = [getattr(skimage.data, name)() for name in PHOTOS]
    return [{"pixel_values": processor(image, return_tensors="pt", **size)["pixel_values"]} for image in images]


def recordings(repo: str, speech: Path) -> list[Sample]:
    extractor = transformers.AutoFeatureExtractor.from_pretrained(repo)
    samples = []
    for path in sorted(speech.glob("*.wav"))[:4]:
        with wave.open(str(path)) as file:
            sound = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
        samples.append({"input_features": extractor(sound, sampling_rate=16000, return_tensors="pt").input_features})
    return samples


@dataclass(frozen=True)
class Pretrained:
    repo: str
    loader: str
    samples: Callable[[str, Path], list[Sample]]
    outputs: tuple[str, ...] = ("last_hidden_state",)
    part: str | None = None


MODELS = {
    "flan-t5-small": Pretrained("google/flan-t5-small", "T5EncoderModel", sentences),
    "t5-small": Pretrained("google-t5/t5-small", "T5EncoderModel", sentences),
    "all-MiniLM-L6-v2": Pretrained("sentence-transformers/all-MiniLM-L6-v2", "AutoModel", sentences),
    "whisper-tiny": Pretrained("openai/whisper-tiny", "WhisperModel", recordings, part="encoder"),
    "dinov2-small": Pretrained("facebook/dinov2-small", "AutoModel", photos),
    "detr-resnet-50": Pretrained("facebook/detr-resnet-50", "DetrForObjectDetection", photos, ("logits", "pred_boxes")),
    "SmolLM2-135M": Pretrained("HuggingFaceTB/SmolLM2-135M-Instruct", "AutoModelForCausalLM", sentences, ("logits",)),
    # Held out: the converter is scored on these, and never tuned on them.
    "flan-t5-base": Pretrained("google/flan-t5-base", "T5EncoderModel", sentences),
    "distilgpt2": Pretrained("distilbert/distilgpt2", "AutoModelForCausalLM", sentences, ("logits",)),
    "resnet-50": Pretrained("microsoft/resnet-50", "AutoModelForImageClassification", photos, ("logits",)),
}


class Positional(nn.Module):
    """Takes and returns plain tensors."""

    def __init__(self, model: nn.Module, inputs: list[str], outputs: tuple[str, ...]) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        result = self.model(**dict(zip(self.inputs, tensors, strict=True)))
        return tuple(result[name] for name in self.outputs)


def export(spec: Pretrained, sample: Sample, dtype: Any, path: Path) -> None:
    model = getattr(transformers, spec.loader).from_pretrained(spec.repo, dtype=torch.float32)
    model.config.use_cache = False
    model = (getattr(model, spec.part) if spec.part else model).to(dtype)
    axes = {0: "batch", 1: "sequence"} if "input_ids" in sample else {0: "batch"}
    torch.onnx.export(
        Positional(model, list(sample), spec.outputs).eval(),
        tuple(x.to(dtype) if x.is_floating_point() else x for x in sample.values()),
        path,
        input_names=list(sample),
        output_names=list(spec.outputs),
        dynamic_axes=dict.fromkeys(sample, axes),
        opset_version=17,
        dynamo=False,
    )


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("names", nargs=-1, type=click.Choice(list(MODELS)))
@click.option("--speech", type=click.Path(exists=True, path_type=Path), required=True)
@click.option("--half", is_flag=True, help="Write NAME.half.onnx, after model.half().")
def main(folder: Path, names: tuple[str, ...], speech: Path, half: bool) -> None:
    for name in names or MODELS:
        spec = MODELS[name]
        samples = spec.samples(spec.repo, speech)
        for index, sample in enumerate(samples):
            place = folder / f"{name}.{'inputs' if index < SEEN else 'unseen'}"
            place.mkdir(parents=True, exist_ok=True)
            np.savez(place / f"{index}.npz", **{key: tensor.numpy() for key, tensor in sample.items()})
        path = folder / f"{name}{'.half' if half else ''}.onnx"
        if not path.exists():
            export(spec, samples[1], torch.float16 if half else torch.float32, path)


if __name__ == "__main__":
    main()
