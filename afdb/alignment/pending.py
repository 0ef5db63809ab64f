"""What `align` has to do in one state of the corpus."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from afdb.alignment.status import anchor_rows, recording_states
from afdb.alignment.text.evidence import ENOUGH_READERS
from afdb.alignment.warping.assessment import LEAST_SPEECH_FRAMES
from afdb.errors import AfdbError, did_you_mean
from afdb.store.snapshot import Snapshot
from afdb.timebase import seconds_at

# A mean of more readings hardly differs. Long readings are fewer, so that they fit in memory together.
MAX_SOURCES, _LEAST_SOURCES, _SOURCE_FRAMES = 32, 3, 400_000
# Texts are worked on in groups whose references and sources have about this many frames.
_GROUP_FRAMES = 1_000_000
_DOUBTFUL_FIT = 0.25

_REFERENCES = """
    SELECT text_id, any_value(axes.frame_count) AS reference_frames,
        2 * count(recordings.recording_id) >= any_value(source_count) AS sound
    FROM reference_axes axes LEFT JOIN reference_sources USING (text_id)
    LEFT JOIN recordings USING (recording_id, text_id) GROUP BY text_id"""


@dataclass(frozen=True)
class PendingWork:
    """`work` has the recordings to align. Its `build` marks texts that get a new reference, and `source`
    ranks the recordings to build it from. `dropped` are the texts whose reference goes, and `outdated`
    the recordings whose rows go. `evidence` has the `text_id` and the `Evidence` of those that stay.
    """

    work: pl.DataFrame
    anchors: pl.DataFrame
    dropped: list[str]
    outdated: list[str]
    start: frozenset[str]
    evidence: pl.DataFrame

    @property
    def is_empty(self) -> bool:
        return self.work.is_empty() and not self.dropped and not self.outdated

    def groups(self) -> Iterator[pl.DataFrame]:
        """The work, some whole texts at a time."""
        held = (
            pl.col("frame_count").filter(pl.col("source").is_not_null()).sum() + pl.col("frame_count").max()
        )
        texts = self.work.group_by("text_id", maintain_order=True).agg(held=held.cast(pl.Int64))
        texts = texts.select("text_id", group=(pl.col("held").cum_sum() - pl.col("held")) // _GROUP_FRAMES)
        yield from self.work.join(texts, "text_id", maintain_order="left").partition_by("group")


def pending_work(
    snapshot: Snapshot, rebuild: bool, text_ids: Sequence[str], start: Sequence[str]
) -> PendingWork:
    """`text_ids` limits `rebuild`. The texts of the `start` recordings are rebuilt in any case."""
    states = recording_states(snapshot)
    references = snapshot.sql(_REFERENCES)
    redone = pl.col("text_id").is_in(_started_texts(states, start)) | ~pl.col("sound")
    if rebuild:
        redone |= pl.col("text_id").is_in(_known_texts(states, text_ids)) if text_ids else pl.lit(True)
    dropped = references.filter(redone)["text_id"].sort()
    has_speech = pl.col("speech_s") >= seconds_at(LEAST_SPEECH_FRAMES)
    lacking = ~pl.col("text_id").is_in(references.filter(~redone)["text_id"].implode())
    read = states.drop_nulls("text_id").with_columns(
        build=lacking & has_speech.any().over("text_id"),
        started=pl.col("recording_id").is_in(list(start)),
        usable=has_speech,
    )
    # Release 0.1.0 set no talk aside and judged no text. Where either may matter, the work is redone.
    doubtful = pl.col("wrong_text").is_null() & (
        (pl.col("extra_s") > 0) | (pl.col("text_fit") < _DOUBTFUL_FIT)
    )
    work = read.filter(
        pl.col("build")
        | ~pl.col("tried")
        | pl.col("stale")
        | doubtful
        | pl.col("text_id").is_in(dropped.implode())
    )
    anchors = anchor_rows(snapshot)
    # The places of a text's anchors are agreed among all recordings that carry some.
    anchored = read.join(anchors, "recording_id", "semi")
    tied = anchored.join(anchored.join(work, "recording_id", "semi"), "text_id", "semi")
    # More readers may overturn the verdict on a text's words, if that was `wrong` or rested on few.
    judged = read.filter(pl.col("text_margin").is_not_null()).join(work, "text_id", "semi")
    unsettled = judged.filter(pl.col("wrong_text") | (pl.len().over("text_id") < ENOUGH_READERS))
    work = _with_sources(pl.concat([work, tied, unsettled]).unique("recording_id"))
    outdated = pl.concat([each["recording_id"] for each in (work.filter("tried"), states.filter("stale"))])
    return PendingWork(
        work.select("recording_id", "text_id", "frame_count", "audio_file", "inputs", "build", "source"),
        anchors.join(work, "recording_id", "semi", maintain_order="left"),
        dropped.to_list(),
        outdated.unique().sort().to_list(),
        frozenset(start),
        read.join(work, "recording_id", "anti")[
            "text_id", "text_margin", "sureness", "explained"
        ].drop_nulls(),
    )


def _with_sources(work: pl.DataFrame) -> pl.DataFrame:
    """Sources are taken by the hash of their scores, which knows no role or id; each speaker's first."""
    work = work.sort("text_id", ~pl.col("usable"), ~pl.col("started"), "frames_hash", "recording_id")
    turn = pl.int_range(pl.len()).over("text_id", "speaker_id")
    work = work.with_columns(turn=turn).sort("text_id", ~pl.col("usable"), "turn", maintain_order=True)
    rank = pl.int_range(pl.len()).over("text_id")
    fits = pl.col("frame_count").cast(pl.Int64).cum_sum().over("text_id") <= _SOURCE_FRAMES
    chosen = pl.col("build") & pl.col("usable") & (rank < MAX_SOURCES) & (fits | (rank < _LEAST_SOURCES))
    return work.with_columns(source=pl.when(chosen).then(rank))


def _known_texts(states: pl.DataFrame, text_ids: Sequence[str]) -> list[str]:
    known = set(states["text_id"].drop_nulls())
    for text_id in text_ids:
        if text_id not in known:
            raise AfdbError(f"--text {text_id}: no recording has that text_id.{did_you_mean(text_id, known)}")
    return list(text_ids)


def _started_texts(states: pl.DataFrame, start: Sequence[str]) -> list[str]:
    texts: list[str] = []
    for recording_id in dict.fromkeys(start):
        found = states.filter(pl.col("recording_id") == recording_id)
        if found.is_empty():
            hint = did_you_mean(recording_id, states["recording_id"])
            raise AfdbError(f"--start {recording_id}: there is no such recording.{hint}")
        text_id, speech_s = found.select("text_id", "speech_s").row(0)
        if text_id is None or speech_s < seconds_at(LEAST_SPEECH_FRAMES):
            raise AfdbError(f"--start {recording_id}: it has no {'speech' if text_id else 'text_id'}")
        if text_id in texts:
            raise AfdbError(f"--start {recording_id}: another recording already starts text {text_id}")
        texts.append(text_id)
    return texts
