"""Writing a Kaldi-style data folder, which PathBench and `afdb ingest` also read."""

import re
from collections.abc import Iterable
from typing import Any

import polars as pl

from afdb.cohort.ratings import consensus, rating_scales
from afdb.errors import AfdbError, did_you_mean
from afdb.exchange.folder import ExportFolder
from afdb.exchange.recordings import check_audio, chosen_recordings, write_wav
from afdb.formats.file_names import file_stems
from afdb.formats.kaldi import AUDIO_FOLDER, RECORDING_FILES, SPEAKER_FILES
from afdb.progress import log, track
from afdb.recordings.audio import opened_audio
from afdb.recordings.tasks import TASKS
from afdb.store.snapshot import Snapshot


def export_kaldi(snapshot: Snapshot, folder: ExportFolder, *, where: str | None, scale: str | None) -> None:
    if folder.path.exists() and any(not entry.name.startswith(".") for entry in folder.path.iterdir()):
        raise AfdbError(
            f"{folder.path}: not empty, and Kaldi would read old files with the new. Name a new folder."
        )
    recordings = chosen_recordings(snapshot, where)
    if recordings["speech_task"].n_unique() > 1:
        # `spk2score` would pool the tasks, and `text` would lack lines.
        task = next(task for task in TASKS if task in recordings["speech_task"])
        recordings = recordings.filter(speech_task=task)
        log.warning("Only the task %s is written. Choose another with --where \"task = '...'\".", task)
    check_audio(recordings)
    # A sheet's own columns are left behind: they may have the names that are used here.
    rows = recordings.select(*SPEAKER_FILES, *RECORDING_FILES, "audio_file", "duration_s")
    rows = _with_keys(
        rows.join(snapshot.table("texts").select("text_id", "language", "text"), "text_id", "left")
    )
    rows = rows.join(_scores(snapshot, scale), "recording_id", "left", maintain_order="left")
    speakers = rows.group_by("#speaker", maintain_order=True).agg(
        pl.col(list(SPEAKER_FILES)).first(), pl.col("#score").mean(), pl.col("#utterance").str.join(" ")
    )
    if rows.drop_nulls("#score").group_by("#speaker").agg(pl.col("visit").n_unique() > 1)["visit"].any():
        log.warning("spk2score averages over each speaker's visits. Choose one with --where.")
    stems = file_stems(rows["#utterance"])
    wavs = [f"{AUDIO_FOLDER}/{stems[key]}.wav" for key in rows["#utterance"]]
    # Neither Kaldi nor PathBench reads a path relative to the folder.
    rows = rows.with_columns(pl.Series("#path", [str(folder.path / name) for name in wavs]))
    of_utterances = {"#path": "wav.scp", "#speaker": "utt2spk", "text": "text", "duration_s": "utt2dur"}
    of_utterances |= {**RECORDING_FILES, "language": "utt2lang", "#score": "utt2score"}
    _write_files(folder, rows, "#utterance", of_utterances)
    _write_files(
        folder, speakers, "#speaker", {**SPEAKER_FILES, "#utterance": "spk2utt", "#score": "spk2score"}
    )
    if len(languages := rows["language"].drop_nulls().unique()) == 1:
        folder.write_text("language", f"{languages[0]}\n")
    for name, audio_file in track(zip(wavs, rows["audio_file"], strict=True), "Exporting", rows.height):
        with opened_audio(snapshot.root, audio_file) as sound, folder.file(name) as draft:
            write_wav(sound, draft, pcm16=True)


def _with_keys(rows: pl.DataFrame) -> pl.DataFrame:
    """Kaldi wants utterances in one order whether they are sorted by their own key or by their speaker's."""
    speaker, own = _keys(rows["speaker_id"]), _keys(rows["recording_id"])
    # `#` sorts before every character of a key, so the last form always serves.
    for utterance in (own, speaker + "-" + own, speaker + "#" + own):
        keyed = rows.with_columns(speaker.alias("#speaker"), utterance.alias("#utterance")).sort("#utterance")
        if keyed["#speaker"].is_sorted() and utterance.is_unique().all():
            break
    return keyed


def _keys(ids: Iterable[str]) -> pl.Series:
    """Ids with spaces and punctuation written as in a URL."""

    def spelled(found: re.Match[str]) -> str:
        return "".join(f"%{byte:02X}" for byte in found[0].encode())

    return pl.Series([re.sub(r"[^\w.-]", spelled, name) for name in ids])


def _scores(snapshot: Snapshot, scale: str | None) -> pl.DataFrame:
    scales = rating_scales(snapshot)
    if scale is None and len(scales) == 1:
        scale = scales[0]
    elif scale is None and scales:
        log.warning("No scores are written: choose one of %s with --scale", ", ".join(scales))
    elif scale is not None and scale not in scales:
        raise AfdbError(f"No rating has the scale {scale}.{did_you_mean(scale, scales)}")
    rated = consensus(snapshot, snapshot.table("recordings")).filter(pl.col("scale").eq_missing(scale))
    return rated.select("recording_id", pl.col("mean").alias("#score"))


def _write_files(folder: ExportFolder, rows: pl.DataFrame, key: str, files: dict[str, str]) -> None:
    for column, name in files.items():
        known = rows.select(key, column).drop_nulls()
        if column == "sex":
            known = known.filter(pl.col("sex").is_in(["f", "m"]))  # All that Kaldi allows.
        if known.is_empty() or (
            column in ("speaker_id", "recording_id") and (known[key] == known[column]).all()
        ):
            continue
        if known.height < rows.height and name in ("text", "spk2gender"):
            log.warning(
                "%s lacks %d of its %d lines: the corpus does not say",
                name,
                rows.height - known.height,
                rows.height,
            )
        folder.write_text(name, "".join(f"{key} {_value(value)}\n" for key, value in known.iter_rows()))


def _value(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else re.sub(r"\s*[\n\r]\s*", " ", str(value))
