"""Storing raters' answers, and keeping the rows of `ratings` that follow from them in step."""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import Any

import polars as pl

from afdb.articulation.pronunciation import Word
from afdb.articulation.transcription import letters, sentences, wordings, words_right
from afdb.ingest.report import Report
from afdb.progress import log
from afdb.store import schema
from afdb.store.commit import Commit
from afdb.store.snapshot import Snapshot

# A sentence that is less like the one heard is another sentence, and no correction of it.
_SAME_SENTENCE = 0.6

# A repeat only measures the rater. Sentences weigh alike on a scale, and by their words in a transcription.
_RATINGS = """SELECT recording_id, rater, scale, round(weighted_avg(value, coalesce(words, 1)), 9) AS value
    FROM trials SEMI JOIN keys USING (recording_id, rater, scale)
    WHERE presentation = 1 AND value IS NOT NULL GROUP BY ALL ORDER BY ALL"""


def scored(expected: Sequence[Word], typed: str, language: str) -> dict[str, Any]:
    """A transcription's columns of `trials`."""
    return {
        "value": words_right(expected, typed, language) / len(expected),
        "typed": typed,
        "expected": " ".join(word.text for word in expected),
        "words": len(expected),
    }


def add_trials(commit: Commit, rows: pl.DataFrame) -> None:
    """Append rows whose keys are new, and work out the ratings that they bear on."""
    commit.append_few("trials", rows)
    keys = rows.filter(presentation=1).select(schema.table("ratings").key).unique()
    commit.delete("ratings", keys)
    commit.append_few("ratings", commit.pending().sql(_RATINGS, keys=keys))


def add_wordings(commit: Commit, heard: Iterable[tuple[str, str]]) -> None:
    """Remember these pairs of a rater and the hash of a sentence."""
    if pairs := sorted(set(heard)):
        rows = pl.DataFrame(pairs, schema.table("transcribed").types, orient="row")
        commit.append_few("transcribed", rows.join(commit.base.table("transcribed"), rows.columns, "anti"))


def rescore_transcriptions(commit: Commit, recordings: pl.DataFrame) -> None:
    """Compare what was typed for these recordings with the text that they now have."""
    if not (recordings.height and commit.base.row_count("trials")):
        return
    rows = commit.pending().sql(
        """SELECT trials.*, text, language FROM trials SEMI JOIN changed USING (recording_id)
        JOIN recordings USING (recording_id) LEFT JOIN texts USING (text_id)
        WHERE trials.kind = 'transcription'""",
        changed=recordings.select("recording_id"),
    )
    if rows.height:
        table = schema.table("trials")
        again = pl.DataFrame([row | _rescored(row) for row in rows.iter_rows(named=True)], table.types)
        commit.delete("trials", again.select(table.key))
        add_trials(commit, again)
        # A corrected sentence has another hash, but the rater knows it as well as before.
        add_wordings(commit, [(row["rater"], each) for row in rows.to_dicts() for each in _known(row)])
        log.info("Transcriptions that were scored again, against the changed text: %d", again.height)
        if lost := again["value"].null_count():
            log.warning("%d of them no longer count, since the text lacks their sentence.", lost)


def _text_of(row: dict[str, Any]) -> list[list[Word]]:
    return list(sentences(row["text"], row["language"]).values()) if row["text"] and row["language"] else []


def _compared(row: dict[str, Any], words: list[Word]) -> SequenceMatcher[str]:
    heard = list(map(letters, row["expected"].split()))
    return SequenceMatcher(None, heard, [letters(word.text) for word in words], autojunk=False)


def _known(row: dict[str, Any]) -> frozenset[str]:
    """The hashes of today's sentences that the rater heard, also where one has been split or joined."""

    def was_heard(words: list[Word]) -> bool:
        shared = sum(block.size for block in _compared(row, words).get_matching_blocks())
        return not row["sentence"] or shared >= _SAME_SENTENCE * min(len(words), row["words"])

    parts = list(filter(was_heard, _text_of(row)))
    return wordings(parts) if parts else frozenset()


def _rescored(row: dict[str, Any]) -> dict[str, Any]:
    parts = _text_of(row)

    def likeness(words: list[Word]) -> float:
        return _compared(row, words).ratio()

    if row["sentence"]:
        parts = [part for part in sorted(parts, key=likeness)[-1:] if likeness(part) >= _SAME_SENTENCE]
    expected = [word for part in parts for word in part]
    return scored(expected, row["typed"], row["language"]) if expected else {"value": None}


def forget_wordings(commit: Commit, text_ids: list[str]) -> None:
    """Erase the hashes of sentences that only these texts have: they may be a speaker's own words."""
    if not (text_ids and commit.base.row_count("transcribed")):
        return
    leaving, staying = set[str](), set[str]()
    for text_id, text, language in (
        commit.base.table("texts")["text_id", "text", "language"].drop_nulls().rows()
    ):
        (leaving if text_id in text_ids else staying).update(
            wordings(list(sentences(text, language).values()))
        )
    commit.delete("transcribed", schema.id_table("wording", leaving - staying))


def refuse_clashes(snapshot: Snapshot, ratings: pl.DataFrame, report: Report) -> None:
    """A sheet may neither change a rating that follows from trials, nor go past the ends of their scale."""
    if not snapshot.row_count("trials"):
        return
    key = list(schema.table("ratings").key)
    given = snapshot.sql(
        """SELECT DISTINCT recording_id, rater, scale, ratings.value AS _given
        FROM trials LEFT JOIN ratings USING (recording_id, rater, scale)"""
    )
    report.refuse(
        ratings.join(given, key).filter(
            ~(pl.col("value") - pl.col("_given")).abs().lt(1e-9).fill_null(False)
        ),
        lambda row: (
            f"rater {row['rater']!r} answered {row['scale']} for {row['recording_id']} in `afdb listen`, "
            "which no sheet overwrites. Give these ratings another rater's code or scale."
        ),
    )
    ends = snapshot.sql("SELECT DISTINCT scale, low AS _low, high AS _high FROM trials")
    report.refuse(
        ratings.join(ends, "scale").filter(~pl.col("value").is_between("_low", "_high")),
        lambda row: (
            f"{row['scale']} runs from {row['_low']} to {row['_high']} in `afdb listen`, and cannot be "
            f"{row['value']:g}. Give this scale another name."
        ),
    )
