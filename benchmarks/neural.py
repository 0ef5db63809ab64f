"""`deviation --input neural` on `stella`, against wav2vec2-base with dtw-python to each control."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import soundfile
import soxr

import afdb
from benchmarks.harness import SHARED_DATA, Bench, Figure, best_time

STELLA = SHARED_DATA / "stella"


def plain_script(files: list[Path], controls: list[int]) -> list[float]:
    import torch
    from dtw import dtw
    from transformers import AutoModel

    model = AutoModel.from_pretrained("facebook/wav2vec2-base-960h", num_hidden_layers=6).eval()
    layers = []
    for file in files:
        samples = soxr.resample(*soundfile.read(file, dtype="float32"), 16000)
        with torch.inference_mode():
            hidden = model(torch.tensor(samples / samples.std())[None]).last_hidden_state[0].numpy()
        layers.append(hidden / np.linalg.norm(hidden, axis=1, keepdims=True))
    return [
        np.mean(
            [
                dtw(1.0 - own @ layers[each].T.astype(float), distance_only=True).normalizedDistance
                for each in controls
                if each != row
            ]
        )
        for row, own in enumerate(layers)
    ]


def measure(bench: Bench) -> Iterator[Figure]:
    speakers = pl.read_csv(STELLA / "speakers.csv")
    rows = pl.read_csv(STELLA / "recordings.csv").join(speakers, "speaker_id")
    shutil.rmtree(bench.folder / "neural", ignore_errors=True)

    def whole_job() -> None:
        corpus = afdb.open(bench.folder / "neural", create=True)
        corpus.ingest(STELLA / "recordings.csv", speakers=STELLA / "speakers.csv", texts=STELLA / "texts.csv")
        corpus.align()
        corpus.run("deviation", input="neural")

    controls = rows["role"].eq("control").arg_true().to_list()
    peer = best_time(lambda: plain_script([STELLA / file for file in rows["file"]], controls), 1)
    name = "Ingest, align and `deviation --input neural` of `stella`"
    yield Figure(name, best_time(whole_job, 1), 2, peer, "wav2vec2-base to layer 6, and dtw-python")
