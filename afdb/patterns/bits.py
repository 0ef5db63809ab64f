"""SQL for the 64-bit words of `frame_index`.

In a step's word, bit j is the block's frame j - 3. In the words made here, bit j is its frame j.
"""

from afdb.ingest.frame_index import BLOCK_FRAMES, FRAMES_BEFORE

_OWN_FRAMES = f"{2**BLOCK_FRAMES - 1}::UBIGINT"


def _at(word: str, offset: int) -> str:
    """Whether a step holds on the frame that lies `offset` from each frame."""
    return f"({word} >> {FRAMES_BEFORE + offset})" if FRAMES_BEFORE + offset else word


def run_firsts(word: str) -> str:
    return f"(~{_at(word, -1)}) & {_at(word, 0)} & {_at(word, 1)} & {_OWN_FRAMES}"


def run_lasts(word: str) -> str:
    return f"{_at(word, -1)} & {_at(word, 0)} & (~{_at(word, 1)}) & {_OWN_FRAMES}"


def transitions(before: str | None, word: str) -> str:
    """The frames t at which a run of one step begins while a run of the step before holds frame t-2."""
    if before is None:
        return run_firsts(word)
    return f"{run_firsts(word)} & {_at(before, -2)} & ({_at(before, -3)} | {_at(before, -1)})"


def up_to_lowest(word: str) -> str:
    """The lowest set bit and all below it. The word must not be zero."""
    return f"xor({word}, {word} - 1)"


def lowest(word: str) -> str:
    return f"(bit_count({up_to_lowest(word)}) - 1)"


def highest(word: str) -> str:
    """For a word of runs' first frames. Those are 3 apart or more, so rounding cannot reach the next bit."""
    return f"floor(log2({word}) + 0.25)::INTEGER"
