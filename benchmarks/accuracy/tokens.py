"""The measures of tokens against people's labels and against Praat.

python -m benchmarks.accuracy.tokens WORK

WORK keeps the corpora that it makes. Each set is measured from its own phone tier and, if it has words, from
the phones that `afdb align` finds.
"""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import parselmouth
import polars as pl
import soundfile
from parselmouth.praat import call
from sklearn.metrics import roc_auc_score

import afdb
from afdb.acoustics.cepstrum import cpps
from afdb.acoustics.harmonicity import hnr
from afdb.acoustics.plosives import OnsetRule, measure_plosive
from afdb.cli.output import emit
from afdb.corpus import Corpus
from afdb.formats.tiers.textgrid import read_textgrid
from benchmarks.harness import SHARED_DATA

# What was measured, on which speakers, of how many items, and the figure.
Row = tuple[str, str, int, float]

SOURCES = ("their phones", "afdb's phones")
_TEN_MS = 0.0101


def labels_of(folder: str) -> pl.DataFrame:
    grids = sorted((SHARED_DATA / folder).glob("*.TextGrid"))
    rows = [(grid.stem, *segment) for grid in grids for segment in read_textgrid(grid) if segment.label]
    return pl.DataFrame(rows, ["recording_id", "tier", "start_s", "end_s", "label"], orient="row")


def corpus_of(work: Path, folder: str, source: str, speaker: str, tier: str = "phones") -> Corpus:
    """`speaker` is a regular expression that finds the speaker in a file's name."""
    path = work / f"{folder}-{SOURCES.index(source)}"
    if path.exists():
        return afdb.open(path)
    labels, name = labels_of(folder), pl.col("recording_id")
    # Copies keep the TextGrids from coming along with the audio.
    (copies := work / "audio" / folder).mkdir(parents=True, exist_ok=True)
    for file in (SHARED_DATA / folder).glob("*.flac"):
        soundfile.write(copies / file.name, *soundfile.read(file))
    sheet = labels.select(name.unique().sort()).with_columns(
        file=f"{copies.resolve()}/" + name + ".flac", speaker_id=name.str.extract(speaker), text_id=name
    )
    corpus = afdb.open(path, create=True)
    corpus.ingest(sheet)
    if source == SOURCES[0]:
        own = labels.filter(pl.col("tier").is_in([tier, tier.removesuffix("s")]))
        corpus.import_("segments", own.with_columns(tier=pl.lit("phones")))
    else:
        words = labels.filter(~pl.col("label").is_in(["sil", "sp"]), tier="words")
        texts = words.group_by(text_id=name).agg(text=pl.col("label").str.join(" ").str.to_lowercase())
        corpus.import_("texts", texts.with_columns(language=pl.lit("en")))
        corpus.align()
    return corpus


def nearest(truth: pl.DataFrame, tokens: pl.DataFrame) -> pl.DataFrame:
    """Each row of `truth`, which has `from_s` and `to_s`, beside the token that overlaps it most."""
    overlap = pl.min_horizontal("to_s", "end_s") - pl.max_horizontal("from_s", "start_s")
    pairs = truth.join(tokens, "recording_id").filter(overlap > 0).sort(overlap)
    best = pairs.unique(["recording_id", "from_s"], keep="last")
    return truth.join(best.drop(truth.columns[2:]), ["recording_id", "from_s"], "left")


def halves(rows: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """Every other speaker, in the order of their ids, was used for tuning."""
    tuned = pl.col("speaker").is_in(sorted(set(rows["speaker"]))[::2])
    yield "used for tuning", rows.filter(tuned)
    yield "the others", rows.filter(~tuned)


def voice_onset_times(work: Path) -> Iterator[Row]:
    """A token without a value counts as wrong. So does one whose mark spans the closure, as a few do."""
    speaker = r"_(\d{4})_"
    truth = labels_of("vot").filter(tier="vot")
    truth = truth.select(
        "recording_id",
        from_s=pl.col("start_s") - 0.05,
        to_s="end_s",
        manual_s=pl.col("end_s") - pl.col("start_s"),
        speaker=pl.col("recording_id").str.extract(speaker),
    )
    for source in SOURCES:
        corpus = corpus_of(work, "vot", source, speaker)
        rows = nearest(truth, corpus.tokens("plosive", columns="vot_s")).sort("speaker")
        right = ((pl.col("vot_s") - pl.col("manual_s")).abs() <= _TEN_MS).fill_null(False)
        for name, own in (("both", rows), *rows.group_by("speaker", maintain_order=True)):
            yield (
                f"VOT within 10 ms, %, {source}",
                "".join(name),
                own.height,
                100 * own.select(right.mean()).item(),
            )
        if source == SOURCES[0]:
            yield from crossed(rows)


def crossed(rows: pl.DataFrame) -> Iterator[Row]:
    """The rule for the voice onset, tuned on one speaker and scored on the other."""
    rules = [OnsetRule(*values) for values in product((7, 10, 13, 16), (0, 0.3, 0.6))]
    right = np.zeros((rows.height, len(rules)))
    for index, row in enumerate(rows.iter_rows(named=True)):
        samples = soundfile.read(SHARED_DATA / "vot" / f"{row['recording_id']}.flac")[0]
        span, following = (row["start_s"], row["end_s"]), (row["end_s"], row["end_s"] + 0.1)
        for number, rule in enumerate(rules):
            found = measure_plosive(
                samples, span, after_pause=False, sonorant=following, vowel=None, onset=rule
            )
            right[index, number] = abs(found.vot_s - row["manual_s"]) <= _TEN_MS
    for speaker in sorted(set(rows["speaker"])):
        own = (rows["speaker"] == speaker).to_numpy()
        others = right[~own].mean(axis=0)
        share = right[own][:, others == others.max()].mean()
        yield "VOT within 10 ms, %, tuned on the other speaker", speaker, int(own.sum()), 100 * share


def closures(work: Path) -> Iterator[Row]:
    speaker, label = r"^([^_]+)", pl.col("label")
    following = label.shift(-1).over("recording_id")
    timit = labels_of("phones-timit").filter(tier="timit")
    truth = timit.select(
        "recording_id",
        from_s="start_s",
        to_s=pl.when(following.is_in(list("ptkbdg"))).then(pl.col("end_s").shift(-1)).otherwise("end_s"),
        closed_s=pl.col("end_s") - pl.col("start_s"),
        released_s=pl.when(following.is_in(list("ptkbdg"))).then("end_s"),
        speaker=pl.col("recording_id").str.extract(speaker),
    ).filter(timit.select(label.str.ends_with("cl") & ~following.is_in(["ch", "jh"])).to_series())
    for source in SOURCES:
        corpus = corpus_of(work, "phones-timit", source, speaker)
        tokens = corpus.tokens("plosive", columns="closure_s,burst_s,after_pause")
        for name, rows in halves(nearest(truth, tokens).filter(~pl.col("after_pause"))):
            bursts = rows.drop_nulls("released_s")
            for what, errors in (
                ("closure", (rows["closure_s"] - rows["closed_s"]).abs()),
                ("burst", (bursts["burst_s"] - bursts["released_s"]).abs()),
            ):
                yield f"{what} found, %, {source}", name, len(errors), 100 * errors.count() / len(errors)
                yield f"{what}, median error, ms, {source}", name, errors.count(), 1000 * errors.median()


def nasality(work: Path) -> Iterator[Row]:
    corpus = corpus_of(work, "nasalised", SOURCES[0], r"^(\d\d)", tier="vowels")
    truth = labels_of("nasalised").pivot("tier", index=["recording_id", "start_s"], values="label")
    tokens = corpus.tokens(columns="nasality,manner_nasal,speaker_id").rename({"speaker_id": "speaker"})
    rows = tokens.join(truth, ["recording_id", "start_s"]).filter(neighbours="nasal").drop_nulls("nasality")
    for (name, own), column in product([*halves(rows), ("all", rows)], ("nasality", "manner_nasal")):
        auc = roc_auc_score(own["heard"] == "nasalised", own[column])
        yield f"AUC of {column}, vowels beside a nasal", name, own.height, auc


def against_praat(count: int = 8) -> Iterator[Row]:
    for folder in ("sustained", "saarbruecken"):
        differences = []
        for file in sorted((SHARED_DATA / folder / "audio").iterdir())[-count:]:
            samples, rate = soundfile.read(file)
            sound = parselmouth.Sound(samples, rate)
            cepstra = call(sound, "To PowerCepstrogram", 60, 0.002, 5000, 50)
            settings = "no", 0.01, 0.001, 60, 330, 0.05, "Parabolic", 0.001, 0, "Straight", "Robust"
            theirs = call(cepstra, "Get CPPS", *settings), call(sound.to_harmonicity(), "Get mean", 0, 0)
            ours = cpps(samples, rate).summary["cpps_with_pauses_db"], hnr(samples, rate).summary["hnr_db"]
            differences.append(np.abs(np.subtract(ours, theirs)))
        for name, largest in zip(("CPPS", "HNR"), np.max(differences, axis=0), strict=True):
            yield f"{name}, largest difference from Praat, dB", folder, count, largest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work
    rows = [*voice_onset_times(work), *closures(work), *nasality(work), *against_praat()]
    emit(pl.DataFrame(rows, ["measure", "speakers", "n", "value"], orient="row"))


if __name__ == "__main__":
    main()
