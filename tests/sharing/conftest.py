import shutil

import polars as pl
import pytest

import afdb
from testbed.corpora import spoken_sources

# Ids as they come: with leading zeros, a slash, a space, and two that differ only in case.
SPEAKERS = {"p1": "007", "p2": "a b", "c1": "a", "c2": "a-1"}
RECORDINGS = {"p1": "007", "p2": "../x/y", "c1": "Take", "c2": "take"}


@pytest.fixture(scope="package")
def sources(tmp_path_factory):
    return spoken_sources(tmp_path_factory.mktemp("sources") / "all", patients=4, controls=4)


@pytest.fixture(scope="package")
def small_original(sources):
    corpus = afdb.open(sources.parent / "small", create=True)
    files = [str(sources / "audio" / f"{name}.wav") for name in SPEAKERS]
    listing = {"file": files, "speaker_id": SPEAKERS.values(), "recording_id": RECORDINGS.values()}
    speakers = pl.DataFrame(
        {
            "speaker_id": SPEAKERS.values(),
            "role": ["patient", "patient", "control", "control"],
            "sex": ["m", "f", "m", "f"],
            "age": [61.0, 62.5, 63.0, 64.0],
            "site": ["tonsil", "tongue basis", None, None],
            "t_stage": ["pT2", "T4", None, None],
            "remark": ["=SUM(A1)", "'=A1", "-", "ʃ"],
            "pack_years": [10, 20, 0, 0],
        }
    )
    corpus.ingest(pl.DataFrame(listing), speakers=speakers, texts=sources / "texts.csv", text_id="text")
    ratings = {"recording_id": ["007", "007", "take"], "rater": ["x", "y", "x"], "value": [4, 7, 9]}
    corpus.import_("ratings", pl.DataFrame(ratings).with_columns(scale=pl.lit("clarity")))
    corpus.align()
    return corpus


@pytest.fixture
def small(small_original, tmp_path):
    """Four aligned readings with awkward ids."""
    return afdb.open(shutil.copytree(small_original.path, tmp_path / "study"))
