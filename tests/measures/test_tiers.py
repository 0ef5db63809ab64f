"""Which tier counts, as SQL and patterns see it."""

import duckdb
import polars as pl
import pytest

from afdb.recordings.tiers import TIERS_VIEW, tier_key


@pytest.mark.parametrize(
    ("users", "winner"),
    [
        ([], "phones"),
        (["MAU", "KAN-MAU", "ORT-MAU"], "MAU"),
        (["Mary/phon"], "Mary/phon"),
        (["phone", "Phones"], "Phones"),
        (["anyone - phones"], "anyone - phones"),
        (["Clinician - phones", "P01 - phones"], "P01 - phones"),
        (["Clinician - phones", "Patient - phones"], "phones"),
        (["microphones"], "phones"),
    ],
)
def test_one_tier_counts_as_the_phones_and_none_of_the_users_is_hidden(users, winner):
    rows = [("r", tier, 0.0, 1.0, "user") for tier in users] + [("r", "phones", 0.0, 1.0, "model")]
    connection = duckdb.connect()
    columns = ["recording_id", "tier", "start_s", "end_s", "source"]
    connection.register("segments", pl.DataFrame(rows, columns, orient="row"))
    connection.register("recordings", pl.DataFrame({"recording_id": ["r"], "speaker_id": ["p01"]}))
    tiers = connection.sql(TIERS_VIEW).pl()
    assert tiers.filter(counts_as="phones")["tier"].to_list() == [winner]
    assert set(tiers["tier"]) == {*users, winner}
    assert tier_key(winner) == "phones"
