"""Which recordings a search covers, and what the compiler must know of the corpus."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import duckdb

from afdb.errors import did_you_mean
from afdb.patterns.language.syntax import TEXT_TIERS, Pattern, PatternError, TierTest
from afdb.recordings.tasks import MISMATCH, MISMATCHES, READING, checked_task, mismatch_note
from afdb.recordings.tiers import tier_key
from afdb.store.snapshot import Snapshot
from afdb.store.sql import checked_condition, literal
from afdb.timebase import frame_at_sql

# Testing each row group against a longer list costs more than it saves.
_MOST_LISTED = 500
# Phones are found as a keyboard types them too.
_IPA, _TYPED = "ɡː", "g:"

Tell = Callable[[str], object]


@dataclass(frozen=True)
class Scope:
    """`condition` picks rows of `cohort`. Unless it is `selective`, most recordings are likely to meet it.

    Those that fail `has_tiers` cannot match, so their speech counts for no rate.
    """

    condition: str
    has_tiers: str
    selective: bool
    indexed: bool
    recording_ids: list[str] | None

    def narrowed(self, table: str) -> str:
        if not self.selective:
            return table
        return f"(FROM {around(table, self.recording_ids)} SEMI JOIN chosen USING (recording_id))"


def around(table: str, recording_ids: list[str] | None) -> str:
    """At least these recordings' rows. Naming a few of them lets DuckDB skip the other row groups."""
    if recording_ids is None or len(recording_ids) > _MOST_LISTED:
        return table
    return f"(FROM {table} WHERE {one_of(recording_ids)})"


def one_of(recording_ids: list[str]) -> str:
    return f"recording_id IN ({', '.join(map(literal, recording_ids)) or 'NULL'})"


def selecting(where: str | None, task: str | None) -> str:
    """The condition on `cohort` for a user's filter and task. None stands for any task."""
    of_task = f" AND speech_task = {literal(checked_task(task))}" if task else ""
    return checked_condition(where) + of_task


def scope_of(
    snapshot: Snapshot,
    pattern: Pattern,
    *,
    where: str | None = None,
    task: str | None = None,
    recording_ids: Iterable[str] | None = None,
    tell: Tell,
) -> Scope:
    """The recordings that are asked for. `tell` hears of those that lack a tier of the pattern.

    What the filter and the tier tests read is fresh afterwards, so the search can run on `snapshot.stored`.
    """
    condition = selecting(where, task)
    if where:
        snapshot.sql(f"FROM cohort WHERE {condition} LIMIT 0")
    if recording_ids is None and (note := mismatch_note(snapshot.remembered(MISMATCHES).rows())):
        tell(note)
        condition += f" AND speech_task <> {literal(MISMATCH)}"
    if recording_ids is not None:
        recording_ids = list(recording_ids)
        condition += f" AND {one_of(recording_ids)}"
    has_tiers = "true"
    if pattern.tier_tests:
        _check_tiers(snapshot, pattern)
        has_tiers = _has_tiers(snapshot, pattern, condition, tell)
    revisions = snapshot.manifest.revisions
    indexed = revisions.get("frame_index", 0) >= revisions.get("frames", 0)
    selective = bool(where) or recording_ids is not None or task not in (None, READING)
    return Scope(condition, has_tiers, selective, indexed, recording_ids)


def tier_rows(name: str) -> str:
    """The segments that a tier test reads. `MAU` or `P01 - phones` means that very tier."""
    column = "counts_as" if tier_key(name) == name else "lower(tier)"
    return f"(FROM tiers WHERE {column} = {literal(name)})"


def tier_frame(seconds: str) -> str:
    """The frame at a time of a user's tier, which may lie far outside the recording."""
    return frame_at_sql(f"least(greatest({seconds}, 0), 1e7)")


def label_condition(test: TierTest) -> str:
    """Whether `label` passes a test."""
    label, wanted = "nfc_normalize(label)", literal(test.label)
    if tier_key(test.tier) == "phones":
        label = f"translate({label}, '{_IPA}', '{_TYPED}')"
        wanted = literal(test.label.translate(str.maketrans(_IPA, _TYPED)))
    if test.operator.endswith("~"):
        condition = f"regexp_matches({label}, {wanted})"
    elif test.tier == "words":
        # A word is the same word at the start of a sentence. In phone alphabets, case matters.
        condition = f"lower({label}) = lower({wanted})"
    else:
        condition = f"{label} = {wanted}"
    return f"NOT ({condition})" if test.operator.startswith("!") else condition


def why_nothing(snapshot: Snapshot, pattern: Pattern, *, where: str | None, task: str | None) -> str:
    """The likely cause of a search without matches."""
    tasks = snapshot.sql(f"SELECT DISTINCT speech_task FROM cohort WHERE {checked_condition(where)}")
    others = [each for each in tasks.to_series().sort() if each != MISMATCH]
    if where and tasks.is_empty():
        return "No recording meets the --where condition."
    if others and task and checked_task(task) not in others:
        return f"No recording is of the task {task}. Choose {' or '.join(others)} with --task."
    for test in (test for test in pattern.tier_tests if test.operator == "="):
        labels = snapshot.sql(
            f"""SELECT label, {label_condition(test)} AS passes FROM {tier_rows(test.tier)}
            GROUP BY ALL ORDER BY count(*) DESC, label"""
        )
        if not labels["passes"].any():
            advice = _similar(test, labels["label"].to_list())
            return f"Nothing matches: the tier {test.tier} has no label {test.label!r}.{advice}"
    return "Nothing matches the pattern."


def _similar(test: TierTest, labels: list[str]) -> str:
    from afdb.articulation.phones import phone_table

    table = phone_table()
    alphabet = table.alphabet_of(labels)
    phones = {table.to_ipa(label, alphabet): label for label in reversed(labels)}
    known = [phone for phone in phones if phone]
    if (
        tier_key(test.tier) == "phones"
        and known
        and (nearest := table.nearest(test.label, known)) is not None
    ):
        return f" Did you mean {phones[known[nearest]]}?"
    return did_you_mean(test.label, labels)


def _check_tiers(snapshot: Snapshot, pattern: Pattern) -> None:
    stored = snapshot.stored.sql("SELECT DISTINCT tier FROM segments ORDER BY tier")["tier"].to_list()
    for test in pattern.tier_tests:
        if not any(test.tier in (tier_key(name), name.lower()) for name in stored):
            raise PatternError(_no_tier(test.tier, stored), pattern.text, test.tier_position)
        if test.operator.endswith("~") and (fault := _regex_fault(test)):
            raise PatternError(f"Not a regular expression: {fault}", pattern.text, test.label_position)


def _no_tier(tier: str, stored: list[str]) -> str:
    if tier in TEXT_TIERS:
        advice = " `afdb align` makes it for recordings with a text."
    else:
        advice = did_you_mean(tier, stored)
    return f"No recording has a tier {tier!r}.{advice} The tiers are: {', '.join(stored[:20]) or 'none'}"


def _regex_fault(test: TierTest) -> str | None:
    try:
        with duckdb.connect() as connection:
            connection.execute(f"SELECT {label_condition(test)} FROM (SELECT '' AS label)").fetchall()
    except duckdb.Error as error:
        return str(error).splitlines()[0].removeprefix("Invalid Input Error: ")
    return None


def _has_tiers(snapshot: Snapshot, pattern: Pattern, condition: str, tell: Tell) -> str:
    """The condition that some branch can match in a recording. Else its zero would look like a finding."""
    needs = {
        tuple(sorted({test.tier for step in branch.steps for test in step.tiers}))
        for branch in pattern.branches
    }
    searchable = " OR ".join(
        " AND ".join(f"recording_id IN (SELECT recording_id FROM {tier_rows(tier)})" for tier in tiers)
        or "true"
        for tiers in sorted(needs)
    )
    reader = snapshot if pattern.tests_text else snapshot.stored
    reader.require_fresh(["tiers"])
    lacking, example, asked = snapshot.stored.sql(f"""
        SELECT count(*) FILTER (lacks), min(recording_id) FILTER (lacks), count(*)
        FROM (SELECT recording_id, NOT ({searchable}) AS lacks FROM cohort WHERE {condition})""").row(0)
    if not lacking:
        return "true"
    tiers = " or ".join(map(repr, dict.fromkeys(test.tier for test in pattern.tier_tests)))
    advice = " `afdb align` makes it for recordings with a text." if pattern.tests_text else ""
    tell(
        f"There is no tier {tiers} in {lacking:,} of the recordings, such as {example}. "
        f"Matches and rates are those of the other {asked - lacking:,}.{advice}"
    )
    return f"({searchable})"
