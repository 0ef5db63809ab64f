"""Pattern queries against hand-written Polars shifts and DuckDB windows over `frames`."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from pathlib import Path
from statistics import median

import polars as pl
from polars.testing import assert_frame_equal

import afdb
from afdb.corpus import Corpus
from benchmarks.corpora import long_corpus, with_intrusions
from benchmarks.harness import SHARED_DATA, Bench, Figure, best_time
from benchmarks.processes import afdb_cost, python_cost

INDEXED = "<+vowel,-plosive>-<-vowel,+plosive>"
UNINDEXED = "<vowel>0.6,plosive<0.3>-<vowel<0.4,plosive>0.3>"
STEPS = {
    INDEXED: ("manner_vowel >= 0.5 AND manner_stop < 0.5", "manner_vowel < 0.5 AND manner_stop >= 0.5"),
    UNINDEXED: ("manner_vowel > 0.6 AND manner_stop < 0.3", "manner_vowel < 0.4 AND manner_stop > 0.3"),
}
# Each new pattern goes from one of these to another.
FEATURES = ("manner_vowel", "manner_stop", "manner_nasal", "manner_fric", "place_velar", "voice_voiced")
TIMES = ["start_s", "anchor_s", "end_s"]

Peers = dict[str, Callable[[Corpus, tuple[str, str], bool], pl.DataFrame]]


def measure(bench: Bench) -> Iterator[Figure]:
    small, path = long_corpus(bench, 1, 60), long_corpus(bench, 30, 1800)
    yield from _new_patterns(f"{30 * bench.scale:g} h", 10, path)
    yield from _new_patterns("1 h", 1, small)
    corpus = afdb.open(path)
    windows: Peers = {"DuckDB windows": duckdb_answer}
    both: Peers = {"Polars shifts": polars_answer, **windows}
    yield _race("List a pattern's matches", 2, corpus, INDEXED, both, listing=True)
    yield _race("Count without the index", 1, corpus, UNINDEXED, windows, listing=False)
    yield _race("List without the index", 1, corpus, UNINDEXED, windows, listing=True)
    if (SHARED_DATA / "stella").is_dir():
        yield from _on_real_speech(bench)


def _new_patterns(size: str, target: float, path: Path) -> Iterator[Figure]:
    """The median time of counting by speaker, where each pattern is counted once, on an open corpus."""
    corpus, coughing, times = afdb.open(path), afdb.open(with_intrusions(path)), []
    for one, other in combinations(FEATURES, 2):
        pattern = f"<+{one},-{other}>-<-{one},+{other}>"
        steps = f"{one} >= 0.5 AND {other} < 0.5", f"{one} < 0.5 AND {other} >= 0.5"
        theirs = partial(polars_answer, corpus, steps, False)
        jobs = partial(corpus.count, pattern), partial(coughing.count, pattern), theirs
        times.append([best_time(job, 1) for job in jobs])
    assert_frame_equal(theirs().sort("speaker_id"), corpus.count(pattern)[:, :2], check_dtypes=False)
    plain, with_coughs, peer = map(median, zip(*times, strict=True))
    yield Figure(f"Count a new pattern by speaker, {size}", plain, target, peer, "Polars shifts")
    yield Figure("The same, with coughs to leave out", with_coughs, target, peer, "Polars shifts")
    for name, rows in (
        ("with a feature not named before", times[1 : len(FEATURES) - 1]),
        ("at first", times[:1]),
    ):
        ours, _, peer = map(median, zip(*rows, strict=True))
        yield Figure(f"The same, {name}", ours, 1, peer, "Polars shifts")


def _race(name: str, target: float, corpus: Corpus, pattern: str, peers: Peers, *, listing: bool) -> Figure:
    """Against the fastest peer, on an open corpus. Each peer must give afdb's answer."""
    ours = partial(corpus.query if listing else corpus.count, pattern)
    expected = ours()
    times = {}
    for peer, answer in peers.items():
        theirs = partial(answer, corpus, STEPS[pattern], listing)
        found = theirs()
        keys = found.columns
        assert_frame_equal(found.sort(keys), expected[keys].sort(keys), check_dtypes=False)
        times[peer] = best_time(theirs)
    fastest = min(times, key=times.__getitem__)
    return Figure(name, best_time(ours), target, times[fastest], fastest)


def _on_real_speech(bench: Bench) -> Iterator[Figure]:
    corpus = afdb.open(bench.folder / "stella-queries", create=True)
    corpus.ingest(SHARED_DATA / "stella" / "recordings.csv", speakers=SHARED_DATA / "stella" / "speakers.csv")
    ours = min(afdb_cost("query", corpus.path, INDEXED, "--count", "--by", "role").seconds for _ in range(5))
    bare = min(python_cost("-c", "import duckdb, typer").seconds for _ in range(5))
    yield Figure("afdb query on stella, whole process", ours, 1 / 4, bare, "import duckdb, typer")


def polars_answer(corpus: Corpus, steps: tuple[str, str], listing: bool) -> pl.DataFrame:
    """It trusts each recording's frames to be stored together and in order, which spares it any sorting."""
    tables = corpus.store.snapshot().manifest.tables
    frames, recordings = (
        pl.scan_parquet([corpus.path / file.path for file in tables[name]], glob=False)
        for name in ("frames", "recordings")
    )
    a, b, frame = pl.col("a"), pl.col("b"), pl.col("frame")
    frames = frames.select("recording_id", frame, a=pl.sql_expr(steps[0]), b=pl.sql_expr(steps[1]))
    goes_on = b.shift(-1, fill_value=False) & (frame.shift(-1, fill_value=0) > 0)
    hit = b & goes_on & ~b.shift(1) & (frame >= 2) & a.shift(2) & (a.shift(1) | a.shift(3) & (frame >= 3))
    speakers = recordings.select("recording_id", "speaker_id")
    if not listing:
        tally = frames.filter(hit).group_by("recording_id").len().join(speakers, "recording_id", "right")
        return tally.group_by("speaker_id").agg(matches=pl.col("len").sum()).collect()
    bounds = frames.with_columns(
        start_s=pl.when(a & ((frame == 0) | ~a.shift(1))).then(frame).forward_fill().shift(2),
        anchor_s=frame,
        end_s=pl.when(b & ~goes_on).then(frame + 1).backward_fill(),
    )
    found = bounds.filter(hit).join(speakers, "recording_id")
    return found.select("recording_id", "speaker_id", pl.col(TIMES) / 100).collect()


def duckdb_answer(corpus: Corpus, steps: tuple[str, str], listing: bool) -> pl.DataFrame:
    """Unordered windows stream, and are DuckDB's fastest. They trust the stored order too."""
    flags = f"""SELECT recording_id, frame, a, b,
        b AND lead(b) OVER () AND lead(frame) OVER () > 0 AS goes_on,
        goes_on AND NOT lag(b) OVER () AND frame >= 2 AND lag(a, 2) OVER ()
            AND (lag(a) OVER () OR lag(a, 3) OVER () AND frame >= 3) AS hit,
        a AND (frame = 0 OR NOT lag(a) OVER ()) AS a_begins
        FROM (SELECT recording_id, frame, {steps[0]} AS a, {steps[1]} AS b FROM frames)"""
    if not listing:
        return corpus.sql(f"""SELECT speaker_id, coalesce(sum(n), 0) AS matches FROM recordings LEFT JOIN (
            SELECT recording_id, count(*) AS n FROM ({flags}) WHERE hit GROUP BY ALL) USING (recording_id)
            GROUP BY ALL""")
    return corpus.sql(f"""SELECT recording_id, speaker_id, start_s, anchor_s, end_s FROM recordings JOIN (
        SELECT recording_id, frame / 100 AS anchor_s,
            lag(if(a_begins, frame, NULL) IGNORE NULLS) OVER onward / 100 AS start_s,
            lead(if(b AND goes_on IS NOT TRUE, frame + 1, NULL) IGNORE NULLS) OVER onward / 100 AS end_s
        FROM ({flags}) WHERE hit OR a_begins OR b AND goes_on IS NOT TRUE
        WINDOW onward AS (PARTITION BY recording_id ORDER BY frame) QUALIFY hit) USING (recording_id)""")
