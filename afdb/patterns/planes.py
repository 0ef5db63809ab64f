"""The first half of the compiler: where each step holds, as one word for each block of frames.

Tests of `+` and `-` come from the index. Other thresholds and tiers are packed the same way on the fly.
"""

import math
from collections.abc import Iterable

from afdb.ingest.frame_index import BLOCK_FRAMES, FRAMES_BEFORE, WORD_BITS
from afdb.patterns.scope import Scope
from afdb.patterns.statement import Statement, listed
from afdb.patterns.syntax import FeatureTest, Step, TierTest
from afdb.store.sql import literal
from afdb.timebase import frame_at_sql

_LEVELS = 256
_ALL_BITS = f"{2**WORD_BITS - 1}::UBIGINT"


def define_blocks(statement: Statement, steps: Iterable[Step], scope: Scope) -> dict[Step, str]:
    """Define `blocks`, and return the name of each step's word in it."""
    names: dict[str, str] = {}
    sources: dict[str, None] = {}
    words = {}
    for step in steps:
        indexed = [test for test in step.features if test.sign and scope.indexed]
        packed = [_tier_plane(statement, test, scope) for test in step.tiers]
        if scored := [test for test in step.features if test not in indexed]:
            packed.append(_score_plane(statement, scored, scope))
        terms = {test.feature if test.sign == "+" else f"(~{test.feature})" for test in indexed}
        terms |= {f"coalesce({source}.bits, 0)" for source in packed}
        if not packed and all(test.sign == "-" for test in indexed):
            terms.add("recorded")
        words[step] = names.setdefault(" & ".join(sorted(terms)), f"step_{len(names) + 1}")
        sources |= dict.fromkeys(packed)
    every_block = (
        f"(SELECT recording_id, unnest(range(frame_count // {BLOCK_FRAMES} + 1)) AS block FROM chosen)"
    )
    joins = "".join(f"\n        LEFT JOIN {source} USING (recording_id, block)" for source in sources)
    statement.define(
        "blocks",
        f"""
        SELECT {listed(["recording_id, block", *(f"{word} AS {name}" for word, name in names.items())])}
        FROM {scope.narrowed("frame_index") if scope.indexed else every_block}{joins}""",
    )
    return words


def _score_plane(statement: Statement, tests: list[FeatureTest], scope: Scope) -> str:
    own = statement.numbered(
        "scored",
        f"""
        SELECT recording_id, frame // {BLOCK_FRAMES} AS home,
            bit_or({2**FRAMES_BEFORE}::UBIGINT << (frame % {BLOCK_FRAMES})::UBIGINT) AS own
        FROM {scope.narrowed("frames")}
        WHERE {" AND ".join(sorted(map(_comparison, tests)))}
        GROUP BY ALL""",
    )
    return statement.numbered(
        "plane",
        f"""
        SELECT recording_id, home + side AS block, bit_or(lent) AS bits
        FROM (
            SELECT recording_id, home, unnest([-1, 0, 1]) AS side,
                unnest([(own & {2**FRAMES_BEFORE}) << {BLOCK_FRAMES}, own, own >> {BLOCK_FRAMES}]) AS lent
            FROM {own})
        WHERE lent > 0
        GROUP BY ALL""",
    )


def _comparison(test: FeatureTest) -> str:
    """Scores are multiples of 1/256. So is the bound written here, which a float then holds exactly."""
    level = test.threshold * _LEVELS
    bound = math.ceil(level) if test.operator in (">=", "<") else math.floor(level) + 1
    return f"{test.feature} {'>=' if test.operator.startswith('>') else '<'} {bound / _LEVELS}::FLOAT"


def _tier_plane(statement: Statement, test: TierTest, scope: Scope) -> str:
    intervals = statement.numbered(
        "labelled",
        f"""
        SELECT recording_id,
            {frame_at_sql("least(greatest(start_s, 0), 1e7)")} + {FRAMES_BEFORE} AS first_bit,
            least({frame_at_sql("least(greatest(end_s, 0), 1e7)")}, frame_count) + {FRAMES_BEFORE} AS end_bit
        FROM {_tier(scope.tier_names[test.tier])} JOIN chosen USING (recording_id)
        WHERE {_label_condition(test)}""",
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


def _tier(names: list[str]) -> str:
    """Where a recording has the tier under several names, such as `Word` and `words`, the user's wins."""
    rows = f"FROM tiers WHERE tier IN ({', '.join(map(literal, names))})"
    if len(names) == 1:
        return f"({rows})"
    winners = f"SELECT recording_id, arg_min(tier, (source <> 'user', tier)) AS tier {rows} GROUP BY ALL"
    return f"(FROM ({rows}) SEMI JOIN ({winners}) USING (recording_id, tier))"


def _label_condition(test: TierTest) -> str:
    label, wanted = "nfc_normalize(label)", literal(test.label)
    if test.operator.endswith("~"):
        condition = f"regexp_matches({label}, {wanted})"
    elif test.tier == "words":
        # A word is the same word at the start of a sentence. In phone alphabets, case matters.
        condition = f"lower({label}) = lower({wanted})"
    else:
        condition = f"{label} = {wanted}"
    return f"NOT ({condition})" if test.operator.startswith("!") else condition
