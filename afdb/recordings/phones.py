"""The phones of the tier that counts, with what each label means."""

from functools import cache

import polars as pl

from afdb.articulation.features import COLUMN, GROUP_COLUMNS, GROUPS
from afdb.articulation.phones import phone_table
from afdb.recordings.set_aside import outside_set_aside
from afdb.recordings.tiers import NO_PHONES, tier_sql
from afdb.store.snapshot import Snapshot

_SYLLABIC_MARKS, _SYLLABIC_ARPABET = "\u0329\u030d=", ("EL", "EM", "EN")
_MEANING = {
    **dict.fromkeys(["label", "alphabet", "phone", "manner", "place"], pl.String),
    **dict.fromkeys(["voiced", "syllabic"], pl.Boolean),
}


def phone_tier(snapshot: Snapshot, recordings: pl.DataFrame, *, only_user: bool = False) -> pl.DataFrame:
    """The recordings' phones in order, `described`, without pauses and without those that are set aside."""
    return all_phones(snapshot, recordings, only_user=only_user).filter("counts").drop("counts")


def all_phones(snapshot: Snapshot, recordings: pl.DataFrame, *, only_user: bool = False) -> pl.DataFrame:
    """`phone_tier`, also with the phones that overlap what is set aside. For those, `counts` is false."""
    query = f"""SELECT *, {outside_set_aside("phones")} AS counts
        FROM ({tier_sql("phones", only_user=only_user)}) phones
        ORDER BY recording_id, start_s, end_s, label"""
    rows = snapshot.about(recordings["recording_id"]).sql(query, wanted=recordings.select("recording_id"))
    users = rows.filter(pl.col("source") == "user").group_by("recording_id").agg(pl.col("label").unique())
    alphabets = {recording: phone_table().alphabet_of(labels) for recording, labels in users.rows()}
    alphabet = pl.col("recording_id").replace_strict(alphabets, default="ipa", return_dtype=pl.String)
    return described(rows.drop("sentence", "source").with_columns(alphabet=alphabet))


def described(rows: pl.DataFrame) -> pl.DataFrame:
    """Add `phone` (IPA), `manner`, `place`, `voiced`, `syllabic` and `gliding` to phones in order.

    `rows` have times, `label`, `alphabet` and `position`. Pauses are dropped. An unknown label is
    speech, and has nulls.
    """
    spellings = rows.select("label", "alphabet").unique().rows()
    meanings = pl.DataFrame([_meaning(*spelling) for spelling in spellings], _MEANING, orient="row")
    rows = rows.join(meanings, ["label", "alphabet"], maintain_order="left")
    # eSpeak NG writes the diphthongs of `here` and Dutch `leeuw` as two vowels.
    glide = (
        pl.col("phone").is_in(["ə", "ʊ"])
        & pl.col("phone").shift().is_in(["i", "ɪ", "e", "ɛ", "y", "ʊ"])
        & (pl.col("position") == pl.col("position").shift())
        & (pl.col("start_s") == pl.col("end_s").shift())
    ).fill_null(False)
    rows = rows.with_columns(
        syllabic=pl.col("syllabic") & ~glide, gliding=glide | glide.shift(-1, fill_value=False)
    )
    return rows.filter(pl.col("manner").ne_missing("null"))


@cache
def _meaning(label: str, alphabet: str) -> tuple:
    features = phone_table().features(label, alphabet)
    if features is None:
        return label, alphabet, None, None, None, None, False
    manner, place = (GROUPS[group][features[GROUP_COLUMNS[group]].argmax()] for group in ("manner", "place"))
    vowel = bool(features[COLUMN["manner_vowel"]])
    marked = any(mark in label for mark in _SYLLABIC_MARKS) or label.upper() in _SYLLABIC_ARPABET
    phone, voiced = phone_table().to_ipa(label, alphabet), bool(features[COLUMN["voice_voiced"]])
    return label, alphabet, phone, "vowel" if vowel else manner, place, voiced, vowel or marked


def without_phones(recordings: pl.DataFrame, phones: pl.DataFrame) -> dict[str, str]:
    return dict.fromkeys(recordings.join(phones, "recording_id", "anti")["recording_id"], NO_PHONES)
