"""Alignment and `contrast` against their accuracy targets, on the public sets `stella` and `saarbruecken`.

python -m benchmarks.accuracy.alignment
"""

import logging
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import polars as pl
import soundfile
import typer

import afdb
from afdb.acoustics.spectrum import RATE, resample
from afdb.alignment.trajectories import aligned_frames, reference_labels
from afdb.articulation.features import COLUMN
from afdb.cli.output import emit
from afdb.corpus import Corpus
from afdb.formats.audio import read_audio
from afdb.recordings.scores import stored_scores
from benchmarks.harness import SHARED_DATA
from testbed.corpora import frames_corpus
from testbed.disturbances import KINDS, Disturbed, disturb
from testbed.readings import carried

STELLA = SHARED_DATA / "stella"
# Times are multiples of 10 ms, so an error of exactly 50 ms must not depend on rounding.
WITHIN = 0.05 + 1e-6

# Measure, value, target, and whether it is met.
Row = tuple[str, float, str, bool | None]
Onsets = dict[str, np.ndarray]


def speech(path: Path) -> np.ndarray:
    return resample(*read_audio(path))


def frames_of(corpus: Corpus, names: list[str]) -> np.ndarray:
    return aligned_frames(corpus.store.snapshot(), "stella", names)


def errors(onsets: Onsets, sources: np.ndarray, targets: np.ndarray, truths: list[np.ndarray]) -> np.ndarray:
    """(source, target, word): NaN within one speaker or for a word that is gone, infinite if unread."""
    found = np.array(
        [carried(own, frames, targets) for own, frames in zip(onsets.values(), sources, strict=True)]
    )
    error = abs(np.nan_to_num(found, nan=np.inf) - np.array(truths))
    error[np.diag_indices(len(onsets))] = np.nan
    return error


def on_time(error: np.ndarray) -> float:
    return 100 * float(np.mean(error[~np.isnan(error)] <= WITHIN))


def librosa_errors(onsets: Onsets, centred: bool) -> np.ndarray:
    """From each speaker to the next, by DTW on 13 MFCCs, which may be `centred` on their means."""
    import librosa

    features = [
        librosa.feature.mfcc(
            y=speech(STELLA / f"audio/{name}.flac"), sr=RATE, n_mfcc=13, n_fft=400, hop_length=160, n_mels=40
        )
        for name in onsets
    ]
    features = [each - centred * each.mean(axis=1, keepdims=True) for each in features]
    times, found = list(onsets.values()), []
    for source in range(len(times)):
        target = (source + 1) % len(times)
        path = librosa.sequence.dtw(features[source], features[target])[1]
        moved = [np.median(path[path[:, 0] == frame, 1]) for frame in np.round(times[source] * 100)]
        found.append(abs(np.array(moved) / 100 - times[target]))
    return np.array(found)


def onset_rows(corpus: Corpus, onsets: Onsets) -> Iterator[Row]:
    frames = frames_of(corpus, list(onsets))
    error = errors(onsets, frames, frames, list(onsets.values()))
    yield "Onsets within 50 ms, all pairs (%)", on_time(error), ">= 92", on_time(error) >= 92
    source = np.arange(len(onsets))
    # A word that afdb calls unread counts as a second off.
    own = 1000 * np.nan_to_num(error[source, (source + 1) % len(source)], posinf=1).mean()
    for name, centred in (("librosa", False), ("librosa, centred", True)):
        peer = librosa_errors(onsets, centred)
        yield f"{name}: onsets within 50 ms (%)", on_time(peer), "", None
        yield f"{name}: mean error (ms)", 1000 * peer.mean(), "", None
        half = float(500 * peer.mean())
        yield f"Mean error against {name} (ms)", own, f"<= {half:.1f}", bool(own <= half)


def write_disturbed(folder: Path, onsets: Onsets) -> dict[str, Disturbed]:
    """Five copies of each recording. The chatter is 4 s of an audiobook, and the skip a whole sentence."""
    others = sorted((SHARED_DATA / "phones-english").rglob("*.flac"))
    folder.mkdir()
    copies = {}
    for index, (name, own) in enumerate(onsets.items()):
        samples, chatter = (
            speech(STELLA / f"audio/{name}.flac"),
            speech(others[index % len(others)])[: 4 * RATE],
        )
        pieces = samples[: len(samples) // 1600 * 1600].reshape(-1, 1600)
        silence = np.tile(pieces[pieces.std(axis=1).argmin()], 30)
        for kind in KINDS:
            first, last = (35, 50) if kind == "skip" else (5 + index % 55, 10 + index % 55)
            copy = disturb(
                kind,
                samples,
                RATE,
                own,
                (own[first], own[last]),
                silence,
                chatter * samples.std() / chatter.std(),
            )
            soundfile.write(folder / f"{name}-{kind}.wav", copy.signal, RATE, "FLOAT")
            copies[f"{name}-{kind}"] = copy._replace(signal=None)
    return copies


def disturbance_rows(corpus: Corpus, onsets: Onsets, folder: Path) -> Iterator[Row]:
    copies = write_disturbed(folder / "disturbed", onsets)
    sheet = {
        "file": [f"{name}.wav" for name in copies],
        "speaker_id": [name.rpartition("-")[0] for name in copies],
    }
    pl.DataFrame(sheet).write_csv(folder / "disturbed/recordings.csv")
    corpus.ingest(folder / "disturbed/recordings.csv", text_id="stella")
    cases = {kind: [f"{name}-{kind}" for name in onsets] for kind in KINDS}
    for rebuilt in (False, True):
        corpus.align(rebuild=rebuilt)
        clean = frames_of(corpus, list(onsets))
        before = errors(onsets, clean, clean, list(onsets.values()))
        is_speech = reference_labels(corpus.store.snapshot(), "stella")["speech"].to_numpy()
        label = ", reference built with them" * rebuilt
        for kind, names in cases.items():
            frames = frames_of(corpus, names)
            after = errors(onsets, clean, frames, [copies[name].onsets for name in names])
            fall = on_time(np.where(np.isnan(after), np.nan, before)) - on_time(after)
            yield f"{kind}{label}: fall in points", fall, "<= 3", fall <= 3
            if copies[names[0]].removed:
                start, end = 100 * np.array([copies[name].removed for name in names]).T[:, :, None]
                # Where a word begins and ends is itself only known to about 0.2 s.
                removed = is_speech & (clean > start + 20) & (clean < end - 20)
                share = 100 * float(np.mean(frames[removed] >= 0))
                yield f"{kind}{label}: unread speech with rows (%)", share, "about 0", share < 1


def planted_rows(scores: dict[str, np.ndarray], folder: Path) -> Iterator[Row]:
    """Each speaker is a control and, with an effect planted in their scores, a patient."""

    def weakened(own: np.ndarray, factor: float) -> np.ndarray:
        return np.where(np.arange(28) == COLUMN["manner_stop"], own * factor, own)

    def slowed(own: np.ndarray) -> np.ndarray:
        times = np.arange(0, len(own) - 1, 1 / 1.5)
        return np.column_stack([np.interp(times, np.arange(len(own)), column) for column in own.T])

    effects = {"x0.8": (0.8, 1), "x0.45": (0.45, 1), "slowed x1.5": (1, 1.5)}
    copies = {(name, "control"): own for name, own in scores.items()}
    for effect, (factor, slowing) in effects.items():
        copies |= {
            (name, effect): weakened(own, factor) if slowing == 1 else slowed(own)
            for name, own in scores.items()
        }
    ids = [f"{name} {effect}" for name, effect in copies]
    speakers = pl.DataFrame({"speaker_id": ids, "effect": [effect for _, effect in copies]})
    corpus = frames_corpus(
        folder / "planted", dict(zip(ids, copies.values(), strict=True)), speakers=speakers
    )
    corpus.align()
    for effect, (factor, slowing) in effects.items():
        summary = corpus.run(
            "contrast", pattern="vowel-plosive", by="effect", groups=(effect, "control")
        ).summary
        ratios = dict(summary["measure", "ratio"].rows())
        for measure, wanted, play in (("attainment", factor, 0.03), ("rise_time_s", slowing, 0.05 * slowing)):
            met = abs(ratios[measure] - wanted) <= play
            yield f"Plosives {effect}: {measure} ratio", ratios[measure], f"{wanted} +- {play:.2g}", met


def ingested(name: str, folder: Path) -> Corpus:
    corpus = afdb.open(folder / name, create=True)
    corpus.ingest(SHARED_DATA / name / "recordings.csv", speakers=SHARED_DATA / name / "speakers.csv")
    return corpus


def scores_of(corpus: Corpus, where: str = "true") -> dict[str, np.ndarray]:
    names = corpus.sql(f"SELECT recording_id FROM cohort WHERE {where}")["recording_id"]
    return dict(sorted(stored_scores(corpus.store.snapshot(), names), key=lambda item: item[0]))


def measured(folder: Path) -> Iterator[Row]:
    times = pl.read_csv(STELLA / "word-times.csv").sort("recording_id", "position")
    onsets = {
        name: rows["start_s"].to_numpy()
        for (name,), rows in times.group_by("recording_id", maintain_order=True)
    }
    stella, saarbruecken = ingested("stella", folder), ingested("saarbruecken", folder)
    for name, corpus in (("stella", stella), ("saarbruecken", saarbruecken)):
        share = 100 * corpus.align().select((pl.col("coverage").fill_null(0) >= 0.9).mean()).item()
        yield f"{name}: aligned, with a coverage of 90% or more (%)", share, "", None
    yield from onset_rows(stella, onsets)
    yield from planted_rows(scores_of(stella, "role = 'control'"), folder)
    yield from disturbance_rows(stella, onsets, folder)


def main(
    folder: Annotated[
        Path | None, typer.Option(help="Where to work. By default the temporary folder.")
    ] = None,
) -> None:
    logging.getLogger("afdb").setLevel(logging.ERROR)
    with TemporaryDirectory(dir=folder) as work:
        rows = list(measured(Path(work)))
    emit(
        pl.DataFrame(
            rows,
            {"measure": pl.String, "value": pl.Float64, "target": pl.String, "met": pl.Boolean},
            orient="row",
        )
    )


if __name__ == "__main__":
    typer.run(main)
