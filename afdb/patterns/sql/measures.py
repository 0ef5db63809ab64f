"""SQL that describes matches: who says which word and phone, and the measures of each step's run."""

from collections import Counter

from afdb.articulation.features import FEATURES, GROUP_COLUMNS
from afdb.patterns.language.syntax import Branch, Pattern, Step
from afdb.patterns.sql.scope import around, label_condition, tier_frame, tier_rows
from afdb.patterns.sql.statement import PLACES_PER_RECORDING, Statement, listed
from afdb.recordings.tiers import tier_key
from afdb.store.snapshot import Snapshot
from afdb.timebase import FRAMES_PER_SECOND, frame_at_sql

_STRETCH = 32
# A run often begins a little before its phone, so the labels are read this far into it.
_LABEL_DELAY = 3
# What a step is measured on if neither a feature nor a phone says what it is about.
_ANY_SOUND = "voice_voiced"

# For each branch, the feature on which each of its steps is measured.
Measured = dict[Branch, list[str]]


def described_sql(
    snapshot: Snapshot, matches: str, order: str, recording_ids: list[str] | None = None
) -> str:
    """The query `matches`, with `word`, `phone` and its own `role` and `visit` after its first six columns.

    It is sorted by the columns `order`, which are then left out.
    """
    first = ["match_id", "recording_id", "speaker_id", "start_s", "anchor_s", "end_s"]
    anchor, end = frame_at_sql("anchor_s"), frame_at_sql("end_s")
    statement = Statement()
    label_frame = f"least({anchor} + {_LABEL_DELAY}, ({anchor} + {end}) // 2)"
    sources = [statement.define("listed", f"SELECT *, {label_frame} AS label_frame FROM ({matches})")]
    labels = ["NULL::VARCHAR AS word", "NULL::VARCHAR AS phone"]
    if snapshot.row_count("segments"):
        query = f"""
        SELECT recording_id AS owner, counts_as, label,
            {tier_frame("start_s")} AS first, {tier_frame("end_s")} AS after
        FROM {around("tiers", recording_ids)} WHERE counts_as IN ('words', 'phones') AND after > first"""
        statement.define("labels", query)
        labels = [
            f"if(label_frame < {name}.after, {name}.label, NULL) AS {name}" for name in ("word", "phone")
        ]
        sources += [
            f"ASOF LEFT JOIN (FROM labels WHERE counts_as = '{name}s') {name}"
            f" ON {name}.owner = listed.recording_id AND label_frame >= {name}.first"
            for name in ("word", "phone")
        ]
    columns = [*(f"listed.{name}" for name in first), *labels, "role, visit"]
    rest = f"listed.* EXCLUDE ({', '.join(first)}, role, visit, label_frame, {order})"
    return statement.ending_in(f"""
        SELECT {listed([*columns, rest])}
        FROM {" ".join(sources)}
        ORDER BY {order}""")


def measured_features(snapshot: Snapshot, pattern: Pattern) -> Measured:
    """A step that wants nothing high is measured on its first feature, or else on its phones' manner."""
    return {
        branch: [
            branch.feature(index) or (step.features[0].feature if step.features else _manner(snapshot, step))
            for index, step in enumerate(branch.steps)
        ]
        for branch in pattern.branches
    }


def _manner(snapshot: Snapshot, step: Step) -> str:
    from afdb.articulation.phones import phone_table

    if not (tests := [test for test in step.tiers if tier_key(test.tier) == "phones"]):
        return _ANY_SOUND
    labels = snapshot.sql(
        f"""SELECT label, count(*) AS tokens, {" AND ".join(map(label_condition, tests))} AS passes
        FROM {tier_rows(tests[0].tier)} GROUP BY ALL ORDER BY label"""
    )
    alphabet, manners = phone_table().alphabet_of(labels["label"]), Counter[str]()
    for label, tokens, _ in labels.filter("passes").rows():
        if (features := phone_table().features(label, alphabet)) is not None:
            manners[FEATURES[features[GROUP_COLUMNS["manner"]].argmax()]] += tokens
    return max(manners, key=manners.__getitem__, default=_ANY_SOUND)


def run_columns(features: list[str]) -> list[str]:
    """What `define_measures` needs to know of a chain of runs."""
    return [f"start_{n}, end_{n}, '{feature}' AS feature_{n}" for n, feature in enumerate(features, 1)]


def run_times(measured: Measured) -> list[str]:
    """Those columns to show, with `start_N` and `end_N` in seconds."""
    return [
        f"{name}_{step} % {PLACES_PER_RECORDING} / {FRAMES_PER_SECOND} AS {name}_{step}"
        if name != "feature"
        else f"feature_{step}"
        for step in step_numbers(measured)
        for name in ("feature", "start", "end")
    ]


def step_numbers(measured: Measured) -> range:
    return range(1, 1 + max(map(len, measured.values())))


def define_measures(statement: Statement, measured: Measured, matches: str) -> list[str]:
    """Define `step_scores`, with a row a match, and return the columns to show.

    A step that tests only tiers also gets the mean of every feature.
    """
    steps = step_numbers(measured)
    features = sorted({name for names in measured.values() for name in names})
    in_full = {n for branch in measured for n, step in enumerate(branch.steps, 1) if not step.features}
    means = {step: [f"step{step}_{name}" for name in FEATURES if step in in_full] for step in steps}

    def each_step(value: str) -> str:
        return f"unnest([{', '.join(value.format(step) for step in steps)}])"

    # Joining by stretch keeps about a row a run in memory, where joining by frame would keep a row a frame.
    query = f"""
        SELECT *, unnest(range(first // {_STRETCH}, (after - 1) // {_STRETCH} + 1)) AS stretch
        FROM (SELECT last_place, {each_step("{}")} AS step,
            list_position({features}, {each_step("feature_{}")}) AS feature,
            {each_step("start_{}")} AS first, {each_step("end_{}")} AS after
            FROM {matches})"""
    statement.define("pieces", query)
    score = " ".join(f"WHEN {number} THEN {name}" for number, name in enumerate(features, 1))
    summaries = [
        f"{function}(if(step = {step}, {value}, NULL)) AS step{step}_{name}"
        for step in steps
        for name, function, value in [
            ("mean", "avg", "score"),
            ("peak", "max", "score"),
            *((feature, "avg", feature) for feature in FEATURES if step in in_full),
        ]
    ]
    query = f"""
        SELECT {listed(["last_place", *summaries])}
        FROM (SELECT *, (CASE feature {score} END)::DOUBLE AS score
            FROM (SELECT number * {PLACES_PER_RECORDING} + frame AS place, frames.*
                FROM frames JOIN chosen USING (recording_id))
            JOIN pieces ON place // {_STRETCH} = stretch AND place >= first AND place < after)
        GROUP BY last_place"""
    statement.define("step_scores", query)
    return [
        column
        for step in steps
        for column in (
            f"feature_{step} AS step{step}_feature, step{step}_mean, step{step}_peak",
            f"(end_{step} - start_{step}) / {FRAMES_PER_SECOND} AS step{step}_duration_s",
            *means[step],
        )
    ]
