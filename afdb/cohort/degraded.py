"""Which members were recorded through a narrow band, or clipped. That alone makes speech seem impaired."""

import numpy as np
import polars as pl

from afdb.acoustics.degradation import Degradation

# A dull microphone or a weak /s/ also lowers the bandwidth, but not this far.
_TELEPHONE_HZ = 4200
# The estimator hears up to here.
_HEARD_HZ = 7600
# Less clipping than the first of these hardly moves a score. Recordings between two of them count alike.
_CLIPPED_SHARES = [0.002, 0.006, 0.02, 0.06, 0.2]


def degraded_members(members: pl.DataFrame) -> dict[Degradation, np.ndarray]:
    """For each kind of degradation, which members have it. Empty if all were recorded alike."""
    bandwidth, half_rate = pl.col("bandwidth_hz"), pl.col("sample_rate") / 2
    is_telephone = (bandwidth < _TELEPHONE_HZ).fill_null(False)
    kinds = members.select(
        highest_hz=pl.when(is_telephone).then(bandwidth).when(half_rate < _HEARD_HZ).then(half_rate),
        band=pl.when(is_telephone).then(0).when(half_rate < _HEARD_HZ).then(half_rate),
        clipped=pl.col("clipping"),
        step=pl.sum_horizontal(pl.col("clipping") > share for share in _CLIPPED_SHARES),
    )
    groups = kinds.with_row_index().group_by("band", "step")
    alike = groups.agg("index", pl.median("highest_hz", "clipped")).sort("band", "step")
    return {
        Degradation(highest_hz, clipped if step else 0.0): np.isin(np.arange(members.height), rows)
        for _, step, rows, highest_hz, clipped in alike.rows()
        if alike.height > 1 and (highest_hz or step)
    }
