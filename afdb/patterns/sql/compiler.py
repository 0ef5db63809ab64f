"""From a pattern to one DuckDB query: a word for each step (`planes`), runs of steps (`chains`), matches.

A place is one number for a recording and a frame, so that runs of different recordings never meet.
"""

from collections.abc import Sequence
from dataclasses import replace

from afdb.articulation.features import PRESENT
from afdb.patterns.language.syntax import ADJACENT, ANY_DURATION, Branch, FeatureTest, Pattern, Step
from afdb.patterns.sql.chains import define_chain, transitions
from afdb.patterns.sql.measures import Measured, define_measures, run_columns, run_times
from afdb.patterns.sql.planes import define_blocks, define_plane
from afdb.patterns.sql.scope import Scope, around, tier_frame
from afdb.patterns.sql.statement import PLACES_PER_RECORDING, Statement, listed
from afdb.recordings.frame_index import BLOCK_FRAMES, FRAMES_BEFORE
from afdb.store.sql import identifier, literal
from afdb.timebase import FRAMES_PER_SECOND

_JUDGED = {
    "accepted": "SEMI JOIN (FROM verdicts WHERE verdict = 'accepted')",
    "not-rejected": "ANTI JOIN (FROM verdicts WHERE verdict = 'rejected')",
}
VERDICT_FILTERS = tuple(_JUDGED)


def matches_sql(
    pattern: Pattern, scope: Scope, *, verdicts: str | None, measured: Measured | None, listing: bool
) -> str:
    """With `measured`, each match has its steps' features and times, or in a `listing` their scores.

    A listing has the role and the visit too. It is not sorted yet, but has the columns of `match_order`.
    """
    compiler = _Compiler(pattern, scope, (), around("set_aside", scope.recording_ids))
    source = compiler.define_matches(verdicts, measured)
    columns = ["match_id, recording_id, speaker_id"] + [
        f"{name}_place % {PLACES_PER_RECORDING} / {FRAMES_PER_SECOND} AS {name}_s"
        for name in ("start", "anchor", "end")
    ]
    if measured and not listing:
        columns += run_times(measured)
    elif measured:
        columns += define_measures(compiler.statement, measured, source)
        source += " LEFT JOIN step_scores USING (last_place)"
    if listing:
        columns.append(f"role, visit, {match_order(pattern)}")
    else:
        source += f" ORDER BY {match_order(pattern)}"
    return compiler.statement.ending_in(f"""
        SELECT {listed(columns)}
        FROM {source}""")


def match_order(pattern: Pattern) -> str:
    """The columns that sort matches by recording and time."""
    anchors_differ = all(branch.anchor == len(branch.steps) - 1 for branch in pattern.branches)
    return "anchor_place" if anchors_differ else "anchor_place, last_place"


def counts_sql(
    pattern: Pattern, scope: Scope, *, by: Sequence[str], verdicts: str | None, set_aside: str | None
) -> str:
    """`set_aside` has the intervals that do not count, if any, as `set_aside_sql` gives them."""
    compiler = _Compiler(pattern, scope, by, set_aside)
    if verdicts is None and all(map(fits_in_a_word, pattern.branches)):
        hits, source = f"sum(bit_count({compiler.transitions()}))::BIGINT", "blocks"
    else:
        hits, source = "count(*)", compiler.define_matches(verdicts, None)
    query = f"""
        SELECT recording_id, {hits} AS hits
        FROM {source} GROUP BY recording_id"""
    compiler.statement.define("tally", query)
    keys = [f"chosen.key_{index}" for index in range(len(by))]
    total, speech = "coalesce(sum(tally.hits), 0)::BIGINT", "round(sum(chosen.speech), 6)"
    source = "chosen LEFT JOIN tally USING (recording_id)"
    if compiler.set_aside:
        lost = f"SELECT DISTINCT recording_id, lost_s FROM {compiler.set_aside}"
        source += f" LEFT JOIN ({lost}) USING (recording_id)"
        speech = "round(sum(greatest(chosen.speech - coalesce(lost_s, 0), 0)), 6)"
    columns = [
        *(f"{key} AS {identifier(name)}" for key, name in zip(keys, by, strict=True)),
        f"{total} AS matches, {speech} AS speech_s",
        f"60 * {total} / nullif({speech}, 0) AS per_minute",
    ]
    return compiler.statement.ending_in(f"""
        SELECT {listed(columns)}
        FROM {source}
        GROUP BY ALL ORDER BY ALL""")


def set_aside_sql(scope: Scope) -> str:
    """The intervals that are set aside, each with the speech that its recording loses by all of them."""
    statement, speech = Statement(), Step((FeatureTest("manner_null", "<", PRESENT),))
    statement.define("chosen", "FROM recordings")
    word = define_blocks(statement, [speech], replace(scope, selective=False), None)[speech]
    own_frames = f"{(2**BLOCK_FRAMES - 1) << FRAMES_BEFORE}::UBIGINT"
    query = f"""
        SELECT recording_id, sum(bit_count({word} & bits & {own_frames})) / {FRAMES_PER_SECOND} AS lost_s
        FROM blocks JOIN {define_plane(statement, "set_aside")} USING (recording_id, block) GROUP BY ALL"""
    statement.define("lost", query)
    return statement.ending_in(
        "SELECT recording_id, start_s, end_s, lost_s FROM set_aside LEFT JOIN lost USING (recording_id)"
    )


def fits_in_a_word(branch: Branch) -> bool:
    """Whether the five frames round a transition decide the match, so that counting needs no runs."""
    unbounded = all(step.duration == ANY_DURATION for step in branch.steps)
    return unbounded and branch.gaps in ((), (ADJACENT,))


class _Compiler:
    def __init__(self, pattern: Pattern, scope: Scope, by: Sequence[str], set_aside: str | None) -> None:
        self.set_aside = set_aside
        self.branches = sorted(pattern.branches, key=lambda branch: branch.spelling(mark=True))
        self.statement = Statement()
        columns = [
            "recording_id, speaker_id, role, visit, frame_count",
            f"if({scope.has_tiers}, speech_s, 0) AS speech",
            *(f"{identifier(name)} AS key_{index}" for index, name in enumerate(by)),
            f"left(md5(frames_hash || {literal(f' {pattern}')}), 16) || '-' AS id_stem",
            "row_number() OVER (ORDER BY recording_id) AS number",
        ]
        query = f"""
        SELECT {listed(columns)}
        FROM (FROM cohort WHERE {scope.condition})"""
        self.statement.define("chosen", query)
        steps = (step for branch in self.branches for step in branch.steps)
        if set_aside:
            set_aside = self.set_aside = self.statement.define("not_counted", f"FROM {set_aside}")
        self.words = define_blocks(self.statement, steps, scope, set_aside)

    def transitions(self) -> str:
        """The word of the frames at which some branch's last step begins. Each has one or two steps."""
        words = ([self.words[step] for step in branch.steps] for branch in self.branches)
        return " | ".join(transitions(each[0] if each[1:] else None, each[-1]) for each in words)

    def define_matches(self, verdicts: str | None, measured: Measured | None) -> str:
        """A row for each place, `last_place`, at which the last step of a match begins."""
        define = self.statement.define
        query = f"""
        SELECT number * {PLACES_PER_RECORDING} + block * {BLOCK_FRAMES} AS origin, COLUMNS('^step_')
        FROM blocks JOIN chosen USING (recording_id)"""
        define("placed", query)
        selects = [self._select(index, measured) for index in range(len(self.branches))]
        found = define("found", "\n        UNION ALL BY NAME".join(selects))
        if len(selects) > 1:
            query = """
        FROM found QUALIFY 1 = row_number() OVER (
            PARTITION BY last_place ORDER BY start_place, end_place DESC, anchor_place, branch)"""
            found = define("longest", query)
        query = f"""
        SELECT id_stem || (last_place % {PLACES_PER_RECORDING}) AS match_id,
            recording_id, speaker_id, role, visit, {found}.*
        FROM {found} JOIN chosen ON number = last_place // {PLACES_PER_RECORDING}"""
        named = define("named", query)
        if verdicts is None:
            return named
        # Copies of one recording share their match ids, and are judged apart.
        return define("judged", f"FROM named {_JUDGED[verdicts]} USING (recording_id, match_id)")

    def _select(self, index: int, measured: Measured | None) -> str:
        branch = self.branches[index]
        last = len(branch.steps)
        columns = [
            f"start_1 AS start_place, start_{branch.anchor + 1} AS anchor_place, end_{last} AS end_place",
            f"start_{last} AS last_place, {index} AS branch",
            *(run_columns(measured[branch]) if measured else ()),
        ]
        query = f"""
        SELECT {listed(columns)}
        FROM {define_chain(self.statement, branch, self.words, every_end=bool(measured))}"""
        if not self.set_aside or all(gap == ADJACENT for gap in branch.gaps):
            return query
        # No step holds where sound is set aside, but a gap could reach across it.
        origin = f"number * {PLACES_PER_RECORDING}"
        return f"""{query}
        ANTI JOIN (FROM {self.set_aside} JOIN chosen USING (recording_id))
            ON number = start_1 // {PLACES_PER_RECORDING}
            AND {origin} + {tier_frame("start_s")} < end_{last}
            AND {origin} + {tier_frame("end_s")} > start_1"""
