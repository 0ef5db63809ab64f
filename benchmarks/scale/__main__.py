"""`python -m benchmarks.scale FOLDER [ARCHIVE...]` prints each command's processor time and peak memory."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

import afdb
from benchmarks.scale.archives import ARCHIVES, Archive, write_batch, write_speakers
from benchmarks.scale.probe import costs, print_table

_ONE_TEXT = "--text t0 --visit before"
_FIRST = """--where "text_id = 't0'" """
_ONE_SPEAKER = """--where "recording_id = 't0-0'" """

# In order, each after the last ingest. `{}` is the archive's folder, and the corpus is the first argument.
STEPS = {
    "ingest, the last batch": "ingest {}/batch/recordings.csv --speakers {}/speakers.csv",
    "ingest, nothing new": "ingest {}/batch/recordings.csv --speakers {}/speakers.csv",
    "import ratings": "import ratings {}/batch/ratings.csv",
    "import texts": "import texts {}/texts.csv",
    "align": "align",
    "align, nothing new": "align",
    "query --count, before compact": "query vowel-plosive --count",
    "compact": "compact",
    "info": "info",
    "check": "check",
    "query --count": "query vowel-plosive --count",
    "query, all matches": "query vowel-plosive -o {}/matches.parquet",
    "query --plot": "query vowel-plosive --count --plot {}/matches.png",
    "query --aligned": "query vowel-plosive --aligned -o {}/places.parquet",
    "sql, over frames": 'sql "SELECT recording_id, avg(manner_nasal) FROM frames GROUP BY ALL"',
    "plot": "plot t0-0 -o {}/tracks.png",
    "measure, one recording": f"measure {_ONE_SPEAKER}",
    "run contrast": f"run contrast --pattern vowel-plosive {_ONE_TEXT}",
    "run separability": f"run separability {_ONE_TEXT}",
    "run deviation": f"run deviation {_ONE_TEXT}",
    "run change": "run change --text t0",
    "run tumour": f"run tumour {_ONE_TEXT}",
    "run intelligibility, `best`": (
        f"run intelligibility --scale clarity --threshold 5 --systems best --visit before {_FIRST}"
    ),
    "results": "results deviation --table speakers",
    "rerun": "rerun tumour",
    "report": "report -o {}/report.html",
    "report --speaker": "report --speaker s0 -o {}/patient.html",
    "export tables": "export tables {}/tables",
    "export textgrids, one text": f"export textgrids {{}}/grids --no-audio {_FIRST}",
    "correct": "correct s1 --set age=50",
    "remove": "remove t0-1 --yes",
    "forget": "forget s2 --yes",
    "reestimate": "reestimate --model paper",
}


def build(archive: Archive, folder: Path) -> float:
    """Ingest all batches but the last, which is left in `batch/`, and return the processor time."""
    shutil.rmtree(folder, ignore_errors=True)
    (batch := folder / "batch").mkdir(parents=True)
    speakers, corpus, seconds = write_speakers(archive, folder), afdb.open(folder / "study", create=True), 0.0
    for text in range(archive.texts):
        write_batch(archive, text, batch)
        if text == 0:
            shutil.copy(batch / "texts.csv", folder)
        if text < archive.texts - 1:
            start = time.process_time()
            corpus.ingest(batch / "recordings.csv", speakers=speakers)
            seconds += time.process_time() - start
            corpus.import_("ratings", batch / "ratings.csv")
    return seconds


def cells(archive: Archive, folder: Path) -> Iterator[tuple[str, str]]:
    earlier = build(archive, folder)
    yield "ingest, all earlier batches", f"({earlier:.0f})" if earlier else ""
    yield from costs(STEPS, folder)


def main(
    folder: Annotated[Path, typer.Argument(help="Room for the archives, about 12 GB.")],
    names: Annotated[list[str] | None, typer.Argument(help=f"Some of: {', '.join(ARCHIVES)}.")] = None,
) -> None:
    print_table(
        {name: cells(ARCHIVES[name], folder.resolve() / f"afdb-{name}") for name in names or ARCHIVES}
    )


if __name__ == "__main__":
    typer.run(main)
