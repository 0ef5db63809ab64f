"""The commands that the demo runs on its study."""

from pathlib import Path
from typing import NamedTuple


class Stop(NamedTuple):
    """What a command is for, and its arguments after `afdb`."""

    purpose: str
    arguments: tuple[str | Path, ...]


def first_stops(folder: Path) -> list[Stop]:
    """From the sources to a first query."""
    study = folder / "study"
    overlay = ("--plot", folder / "figures" / "matches.png")
    return [
        Stop(
            "Read the workbook and estimate the articulatory features",
            ("ingest", study, folder / "clinic.xlsx"),
        ),
        Stop(
            "Count the transitions from a vowel into a plosive",
            ("query", study, "<+vowel,-plosive>-<-vowel,+plosive>", "--count", "--by", "role", *overlay),
        ),
    ]


def analysis_stops(folder: Path) -> list[Stop]:
    """From alignment to the report."""
    study = folder / "study"

    def run(purpose: str, analysis: str, *options: str) -> Stop:
        return Stop(
            purpose, ("run", study, analysis, *options, "--plot", folder / "figures" / f"{analysis}.png")
        )

    before = ("--visit", "before")
    outcomes = (
        "--score",
        "deviation,intelligibility,vowel-plosive:attainment,articulation_rate,syllable_rate",
    )
    rated = ("--scale", "intelligibility", "--threshold", "6", "--systems", "best,mlpp,duration", *before)
    return [
        Stop(
            "Align the readers with each other and with the text",
            ("align", study, "-o", folder / "alignment.csv"),
        ),
        run(
            "Are the patients' plosives weaker or slower?", "contrast", "--pattern", "vowel-plosive", *before
        ),
        run("Can a classifier tell a patient from a control?", "separability", *before),
        run("How far is each speaker from the controls?", "deviation", "--each-visit"),
        run("Does that distance go with tumour stage and site?", "tumour", *before),
        run("What changed after treatment?", "change"),
        run("Can the ratings be predicted?", "intelligibility", *rated),
        run("Which outcomes differ between patients and controls?", "groups", *outcomes, *before),
        Stop("Put it all in one page", ("report", study, "-o", folder / "report.html")),
    ]
