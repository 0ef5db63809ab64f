"""SQL for the measures of each step's run: its duration, and the mean and peak of its feature."""

from afdb.patterns.language.syntax import Branch, Pattern
from afdb.patterns.sql.statement import PLACES_PER_RECORDING, Statement, listed
from afdb.timebase import FRAMES_PER_SECOND

_STRETCH = 32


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


def define_measures(statement: Statement, pattern: Pattern, matches: str) -> list[str]:
    """Define `measured`, with a row a match, and return the columns to show."""
    steps = range(1, 1 + max(len(branch.steps) for branch in pattern.branches))
    features = sorted({name for branch in pattern.branches for name in _measured_features(branch) if name})

    def each_step(value: str) -> str:
        return f"unnest([{', '.join(value.format(step) for step in steps)}])"

    # Joining by stretch keeps about a row a run in memory, where joining by frame would keep a row a frame.
    query = f"""
        SELECT *, unnest(range(first // {_STRETCH}, (after - 1) // {_STRETCH} + 1)) AS stretch
        FROM (SELECT last_place, {each_step("{}")} AS step,
            list_position({features}::VARCHAR[], {each_step("feature_{}")}) AS feature,
            {each_step("start_{}")} AS first, {each_step("end_{}")} AS after
            FROM {matches})"""
    statement.define("pieces", query)
    cases = " ".join(f"WHEN {number} THEN {name}" for number, name in enumerate(features, 1))
    score = f"CASE feature {cases} END" if features else "NULL"
    summaries = (
        f"{function}(if(step = {step}, score, NULL)) AS step{step}_{name}"
        for step in steps
        for name, function in (("mean", "avg"), ("peak", "max"))
    )
    query = f"""
        SELECT {listed(["last_place", *summaries])}
        FROM (SELECT last_place, step, {score}::DOUBLE AS score
            FROM (SELECT number * {PLACES_PER_RECORDING} + frame AS place, frames.*
                FROM frames JOIN chosen USING (recording_id))
            JOIN pieces ON place // {_STRETCH} = stretch AND place >= first AND place < after)
        GROUP BY last_place"""
    statement.define("measured", query)
    return [
        f"feature_{step} AS step{step}_feature, step{step}_mean, step{step}_peak, "
        f"(end_{step} - start_{step}) / {FRAMES_PER_SECOND} AS step{step}_duration_s"
        for step in steps
    ]
