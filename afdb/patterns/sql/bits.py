"""SQL for the 64-bit words of `frame_index`.

In a step's word, bit j is the block's frame j - 3. In the words made here, bit j is its frame j.
"""

from afdb.recordings.frame_index import BLOCK_FRAMES, FRAMES_BEFORE

_OWN_FRAMES = f"{2**BLOCK_FRAMES - 1}::UBIGINT"


def _at(word: str, offset: int) -> str:
    """Whether a step holds on the frame that lies `offset` from each frame."""
    return f"({word} >> {FRAMES_BEFORE + offset})" if FRAMES_BEFORE + offset else word


def _own(*terms: str) -> str:
    """Signed, because DuckDB counts the bits of an unsigned word by way of 128 bits."""
    return f"({' & '.join(terms)} & {_OWN_FRAMES})::BIGINT"


def _firsts(word: str) -> tuple[str, ...]:
    return f"(~{_at(word, -1)})", _at(word, 0), _at(word, 1)


def run_firsts(word: str) -> str:
    return _own(*_firsts(word))


def run_lasts(word: str) -> str:
    return _own(_at(word, -1), _at(word, 0), f"(~{_at(word, 1)})")


def transitions(before: str | None, word: str) -> str:
    """The frames t at which a run of one step begins while a run of the step before holds frame t-2."""
    if before is None:
        return run_firsts(word)
    return _own(*_firsts(word), _at(before, -2), f"({_at(before, -3)} | {_at(before, -1)})")


def nth_highest(word: str, nth: str) -> str:
    """The position of a set bit, by halving: the longest shift that leaves `nth` bits set."""
    halve = f"bit + half * (bit_count({word} >> (bit + half)) >= {nth})::BIGINT"
    return f"list_reduce([32, 16, 8, 4, 2, 1]::BIGINT[], lambda bit, half: {halve}, 0::BIGINT)"


def lowest(word: str) -> str:
    return f"bit_count(({word} - 1) & (~{word}))"


def highest(word: str) -> str:
    """For a word of runs' first frames. Those are 3 apart or more, so rounding cannot reach the next bit."""
    return f"floor(log2({word}) + 0.25)::INTEGER"
