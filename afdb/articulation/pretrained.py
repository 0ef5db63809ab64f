"""The middle layer of a pretrained speech encoder, such as Whisper's. It needs the extra `neural`."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from afdb.acoustics.spectrum import RATE
from afdb.errors import AfdbError

# It has heard Dutch and nearly a hundred other languages, and is quick on a laptop.
DEFAULT_ENCODER = "openai/whisper-base"
# Each row of an encoding is the mean of two of the encoder's steps of 20 ms.
FRAMES_PER_ROW = 4
_ROW_SAMPLES = 640
# Attention's cost grows with the square of a window's length. The margins are heard, and then dropped.
_WINDOW_ROWS, _MARGIN_ROWS = 200, 12
_KINDS = ("whisper", "wav2vec2", "hubert", "wavlm")
_FILES = ["config.json", "preprocessor_config.json", "model*.safetensors*"]


@dataclass(frozen=True)
class EncoderFiles:
    """A model's folder. `digest` is the SHA-256 of its weights, and `layer` counts from 1."""

    folder: Path
    digest: str
    layer: int
    channels: int


def encoder_files(model: str) -> EncoderFiles:
    """The model in a folder, or the one of that name on huggingface.co, which is downloaded once."""
    if not find_spec("transformers"):
        raise AfdbError("--input neural needs the extra `neural`: pip install '.[neural]' in afdb's folder")
    folder = Path(model).expanduser() if Path(model).expanduser().is_dir() else _downloaded(model)
    try:
        config = json.loads((folder / "config.json").read_bytes())
        kind = config["model_type"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise AfdbError(f"--encoder {model}: it has no readable config.json") from error
    if kind not in _KINDS:
        raise AfdbError(f"--encoder {model} is of the kind {kind}. afdb takes {', '.join(_KINDS)}.")
    if not (weights := sorted(folder.glob("*.safetensors"))):
        raise AfdbError(f"--encoder {model}: it has no weights in the safetensors format")
    digest = _digest(tuple((path, path.stat().st_mtime_ns, path.stat().st_ctime_ns) for path in weights))
    layers, channels = (
        ("encoder_layers", "d_model") if kind == "whisper" else ("num_hidden_layers", "hidden_size")
    )
    return EncoderFiles(folder, digest, max(config[layers] // 2, 1), config[channels])


@cache
def _digest(files: tuple[tuple[Path, int, int], ...]) -> str:
    """The SHA-256 of the files end to end. Each comes with its times, so that a changed one is read again."""
    digest = hashlib.sha256()
    for path, *_ in files:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _downloaded(name: str) -> Path:
    from huggingface_hub import constants, snapshot_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    # A mistyped path may hold a name, and must not go out as a request.
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) or Path(name).parent.exists():
        raise AfdbError(f"--encoder {name}: no such folder, and not a model's name like {DEFAULT_ENCODER}")
    try:
        return Path(snapshot_download(name, allow_patterns=_FILES, local_files_only=True))
    except LocalEntryNotFoundError:
        constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        return Path(snapshot_download(name, allow_patterns=_FILES, token=False))
    except (OSError, ValueError) as error:
        raise AfdbError(
            f"--encoder {name} could not be downloaded from huggingface.co. Check the name, or download the "
            "model elsewhere and give its folder."
        ) from error


class Encoder:
    """The lower half of a model. Several threads may use one at once."""

    def __init__(self, files: EncoderFiles) -> None:
        import transformers
        from safetensors import SafetensorError

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            model = transformers.AutoModel.from_pretrained(
                files.folder, use_safetensors=True, dtype="float32"
            )
            self._front_end = transformers.AutoFeatureExtractor.from_pretrained(files.folder)
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise AfdbError(f"{files.folder}: the model is incomplete or damaged ({error})") from error
        self._is_whisper = model.config.model_type == "whisper"
        del model.encoder.layers[files.layer :]
        self._model = (model.encoder if self._is_whisper else model).eval().requires_grad_(False)

    def encode(self, samples: np.ndarray) -> np.ndarray:
        """(rows, channels) for 16 kHz samples. A row covers `FRAMES_PER_ROW` frames. Gain plays no part."""
        rows = max(-(-len(samples) // _ROW_SAMPLES), 1)
        # One more row makes up for the steps that a model's first convolution loses.
        samples = np.pad(samples, (0, (rows + 1) * _ROW_SAMPLES - len(samples)))
        samples *= 0.5 / max(np.quantile(np.abs(samples), 0.999), 1e-9)
        parts = []
        for window in np.array_split(np.arange(rows), -(-rows // _WINDOW_ROWS)):
            first, end = max(window[0] - _MARGIN_ROWS, 0), window[-1] + 1 + _MARGIN_ROWS
            steps = self.steps(samples[first * _ROW_SAMPLES : end * _ROW_SAMPLES])
            parts.append((steps[2 * (window - first)] + steps[2 * (window - first) + 1]) / 2)
        return np.concatenate(parts)

    def steps(self, samples: np.ndarray) -> np.ndarray:
        """(steps, channels) for at most 30 s of samples, heard at once. A step lasts 20 ms."""
        from torch.nn.functional import gelu

        heard = self._front_end(samples, sampling_rate=RATE, padding="longest", return_tensors="pt")
        model: Any = self._model
        if not self._is_whisper:
            return model(heard.input_values).last_hidden_state[0].numpy()
        # Whisper's own `forward` insists on 30 s, most of which would be padding.
        hidden = gelu(model.conv2(gelu(model.conv1(heard.input_features)))).mT
        hidden = hidden + model.embed_positions.weight[: hidden.shape[1]]
        for layer in model.layers:
            hidden = layer(hidden, None)
        return hidden[0].numpy()
