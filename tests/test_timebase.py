from fractions import Fraction

import duckdb
import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from afdb.timebase import frame_at, frame_at_sql


@given(st.integers(0, 12 * 3600 * 1000))
@example(285)
@example(0)
def test_an_interval_starts_at_the_first_centre_that_it_holds(milliseconds):
    seconds = milliseconds / 1000
    frame = frame_at(seconds)
    assert Fraction(2 * frame - 1, 200) < Fraction(milliseconds, 1000) <= Fraction(2 * frame + 1, 200)
    assert frame_at(np.array([seconds])).tolist() == [frame]
    assert duckdb.sql(f"SELECT {frame_at_sql(f'{seconds}::DOUBLE')}").fetchall() == [(frame,)]
