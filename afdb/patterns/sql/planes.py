"""The first half of the compiler: where each step holds, as one word for each block of frames.

Tests of `+` and `-` come from the index. Other thresholds and tiers are packed the same way on the fly.
"""

import math
from collections.abc import Iterable

from afdb.patterns.language.syntax import FeatureTest, Step, TierTest
from afdb.patterns.sql.scope import Scope, label_condition, tier_frame, tier_rows
from afdb.patterns.sql.statement import Statement, listed
from afdb.recordings.frame_index import BLOCK_FRAMES, FRAMES_BEFORE, LEVELS, WORD_BITS

_ALL_BITS = f"{2**WORD_BITS - 1}::UBIGINT"


def define_blocks(
    statement: Statement, steps: Iterable[Step], scope: Scope, set_aside: str | None
) -> dict[Step, str]:
    """Define `blocks`, and return the name of each step's word in it. A block may be absent if none holds.

    No step holds in the intervals `set_aside`.
    """
    words: dict[Step, str] = {}
    names: dict[str, str] = {}
    conditions: dict[str, int] = {}
    planes: list[str] = []
    for step in steps:
        indexed = [test for test in step.features if test.sign and scope.indexed]
        packed = [_define_tier_plane(statement, test) for test in step.tiers]
        terms = {test.feature if test.sign == "+" else f"(~{test.feature})" for test in indexed}
        terms |= {f"coalesce({plane}.bits, 0)" for plane in packed}
        if scored := sorted({_comparison(test) for test in step.features if test not in indexed}):
            terms.add(f"coalesce(bits_{conditions.setdefault(' & '.join(scored), len(conditions) + 1)}, 0)")
        if not packed and not scored and all(test.sign == "-" for test in indexed):
            terms.add("recorded")
        words[step] = names.setdefault(" & ".join(sorted(terms)), f"step_{len(names) + 1}")
        planes += packed
    if conditions:
        planes.append(_define_score_planes(statement, conditions, scope))
    reads_index = scope.indexed and any(test.sign for step in words for test in step.features)
    first, *others = dict.fromkeys([scope.narrowed("frame_index")] * reads_index + planes)
    join = "LEFT JOIN" if reads_index else "FULL JOIN"
    sources = [first, *(f"{join} {plane} USING (recording_id, block)" for plane in others)]
    counting = ""
    if set_aside:
        sources.append(f"LEFT JOIN {define_plane(statement, set_aside)} aside USING (recording_id, block)")
        counting = " & (~coalesce(aside.bits, 0))"
    columns = ["recording_id, block", *(f"{word}{counting} AS {name}" for word, name in names.items())]
    query = f"""
        SELECT {listed(columns)}
        FROM {" ".join(sources)}"""
    statement.define("blocks", query)
    return words


def _define_score_planes(statement: Statement, conditions: dict[str, int], scope: Scope) -> str:
    """One pass over `frames` for all conditions. Each block then lends its edge frames to its neighbours."""

    def each(column: str) -> str:
        return listed(column.format(n=number, condition=text) for text, number in conditions.items())

    query = f"""
        SELECT recording_id, frame // {BLOCK_FRAMES} AS home,
            {2 ** (WORD_BITS - 2)} >> ((home + 1) * {BLOCK_FRAMES} - 1 - frame) AS own_bit,
            {each("{condition} AS holds_{n}")}
        FROM {scope.narrowed("frames")}"""
    statement.define("tested", query)
    # With `own_bit` in it, the filter stays out of the scan, where it would cost twice as much.
    query = f"""
        SELECT recording_id, home,
            {each("bit_or(own_bit * holds_{n})::UBIGINT AS own_{n}")}
        FROM tested WHERE own_bit * ({" | ".join(f"holds_{number}" for number in conditions.values())}) > 0
        GROUP BY ALL"""
    statement.define("scored", query)
    lent = f"[(own_{{n}} & {2**FRAMES_BEFORE}) << {BLOCK_FRAMES}, own_{{n}}, own_{{n}} >> {BLOCK_FRAMES}]"
    query = f"""
        SELECT recording_id, block,
            {each("bit_or(lent_{n}) AS bits_{n}")}
        FROM (SELECT recording_id, home + unnest([-1, 0, 1]) AS block,
            {each(f"unnest({lent}) AS lent_{{n}}")}
            FROM scored)
        WHERE {" | ".join(f"lent_{number}" for number in conditions.values())} > 0
        GROUP BY ALL"""
    return statement.define("score_planes", query)


def _comparison(test: FeatureTest) -> str:
    """0 or 1. Scores are multiples of 1/256; so is the bound written here, which a float holds exactly."""
    level = test.threshold * LEVELS
    bound = math.ceil(level) if test.operator in (">=", "<") else math.floor(level) + 1
    operator = ">=" if test.operator.startswith(">") else "<"
    return f"({test.feature} {operator} {bound / LEVELS}::FLOAT)::UTINYINT"


def _define_tier_plane(statement: Statement, test: TierTest) -> str:
    return define_plane(statement, f"(FROM {tier_rows(test.tier)} WHERE {label_condition(test)})")


def define_plane(statement: Statement, rows: str) -> str:
    """The `bits` of the frames in any of `rows`, which have `recording_id`, `start_s` and `end_s`."""
    intervals = statement.numbered(
        "intervals",
        f"""
        SELECT recording_id,
            {tier_frame("start_s")} + {FRAMES_BEFORE} AS first_bit,
            least({tier_frame("end_s")}, frame_count) + {FRAMES_BEFORE} AS end_bit
        FROM {rows} JOIN chosen USING (recording_id)""",
    )
    first_block = f"greatest(first_bit - {WORD_BITS - BLOCK_FRAMES}, 0) // {BLOCK_FRAMES}"
    return statement.numbered(
        "plane",
        f"""
        SELECT recording_id, block, bit_or(xor(
            {_bits_below("first_bit")},
            {_bits_below("end_bit")})) AS bits
        FROM (
            SELECT *, unnest(range({first_block}, (end_bit - 1) // {BLOCK_FRAMES} + 1)) AS block
            FROM {intervals} WHERE end_bit > first_bit)
        GROUP BY ALL""",
    )


def _bits_below(bit: str) -> str:
    return f"{_ALL_BITS} >> greatest({WORD_BITS} + block * {BLOCK_FRAMES} - {bit}, 0)::UBIGINT"
