"""SQL for the measures of each step's run: its duration, and the mean and peak of its feature."""

from afdb.ingest.frame_index import BLOCK_FRAMES
from afdb.patterns.scope import Scope
from afdb.patterns.statement import PLACES_PER_RECORDING, Statement, listed
from afdb.patterns.syntax import Branch, Pattern
from afdb.timebase import FRAMES_PER_SECOND


def _measured_features(branch: Branch) -> list[str | None]:
    """A step that wants nothing high is measured on its first feature; one with only tier tests, on none."""
    return [
        branch.feature(index) or next((test.feature for test in step.features), None)
        for index, step in enumerate(branch.steps)
    ]


def run_columns(branch: Branch) -> list[str]:
    """What `define_measures` needs to know of a chain of runs."""
    return [
        f"start_{step}, end_{step}, {repr(feature) if feature else 'NULL::VARCHAR'} AS feature_{step}"
        for step, feature in enumerate(_measured_features(branch), 1)
    ]


def define_measures(statement: Statement, pattern: Pattern, scope: Scope, matches: str) -> list[str]:
    """Define `measured`, with a row a match, and return the columns to show."""
    steps = range(1, 1 + max(len(branch.steps) for branch in pattern.branches))
    features = sorted({name for branch in pattern.branches for name in _measured_features(branch) if name})
    each_run = ", ".join(
        f"unnest([{', '.join(column.format(step) for step in steps)}]) AS {name}"
        for name, column in (
            ("step", "{}"),
            ("feature", "feature_{}"),
            ("first", f"start_{{}} % {PLACES_PER_RECORDING}"),
            ("after", f"end_{{}} % {PLACES_PER_RECORDING}"),
        )
    )
    # Joining by block keeps a row a run in memory, where joining by frame would keep a row a frame.
    statement.define(
        "pieces",
        f"""
        SELECT *, unnest(range(first // {BLOCK_FRAMES}, (after - 1) // {BLOCK_FRAMES} + 1)) AS block
        FROM (SELECT recording_id, last_place, {each_run} FROM {matches})""",
    )
    cases = " ".join(f"WHEN '{name}' THEN {name}" for name in features)
    score = f"CASE feature {cases} END::DOUBLE" if features else "NULL::DOUBLE"
    summaries = (
        f"{function}(score) FILTER (step = {step}) AS step{step}_{name}"
        for step in steps
        for name, function in (("mean", "avg"), ("peak", "max"))
    )
    statement.define(
        "measured",
        f"""
        SELECT {listed(["last_place", *summaries])}
        FROM (
            SELECT last_place, step, {score} AS score
            FROM {scope.narrowed("frames")} AS scores JOIN pieces
            ON scores.recording_id = pieces.recording_id AND frame // {BLOCK_FRAMES} = block
                AND frame >= first AND frame < after)
        GROUP BY last_place""",
    )
    return [
        f"feature_{step} AS step{step}_feature, step{step}_mean, step{step}_peak, "
        f"(end_{step} - start_{step}) / {FRAMES_PER_SECOND} AS step{step}_duration_s"
        for step in steps
    ]
