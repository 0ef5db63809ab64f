"""The boundaries between the phones of an aligned text."""

import numpy as np
import pytest

from afdb.alignment.text.boundaries import median_boundaries
from afdb.alignment.text.timing import align_text
from afdb.articulation.phones import MODEL_PHONES
from afdb.articulation.pronunciation import pronounce


def test_like_sounds_share_their_time_and_clear_boundaries_stay():
    heard = [("", 20), ("m", 6), ("ɪ", 16), ("s", 22), ("ɪ", 5), ("t", 12), ("", 20)]
    columns = np.repeat([MODEL_PHONES.index(phone) for phone, _ in heard], [frames for _, frames in heard])
    log_posteriors = np.where(np.eye(len(MODEL_PHONES))[columns], 0, -15).astype(np.float32)
    phones = align_text(log_posteriors, MODEL_PHONES, pronounce("miss sit", "en-us")).phones
    starts = [phone.start_s for phone in phones]
    assert starts[:3] + starts[4:] == pytest.approx([0.2, 0.26, 0.42, 0.64, 0.69])
    assert starts[3] == pytest.approx(0.53, abs=0.021)


@pytest.mark.parametrize("seed", range(20))
def test_phones_stay_in_order_long_enough_and_out_of_the_pauses(seed):
    random = np.random.default_rng(seed)
    edges = np.cumsum(3 + random.geometric(0.2, 30) - 1)
    spans = np.column_stack([edges[:-1], edges[1:]])[random.random(29) < 0.8]
    moved = median_boundaries(random.normal(0, 5, (edges[-1], 4)), spans, random.integers(0, 4, 29), 3)
    assert (moved != spans).any() and np.diff(moved).min() >= 3
    assert [frame for span in moved for frame in range(*span)] == [
        frame for span in spans for frame in range(*span)
    ]
