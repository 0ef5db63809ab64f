"""A tiny study with audio, alignments and a run, and each writing command as it applies to that."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import soundfile

from afdb.demo.voices import speak
from testbed.faults.victim import run_command

TEXT = "De kat pakt de koek op."
SPEAKERS = {f"{role[0].upper()}X{number}0417": role for role in ("patient", "control") for number in range(4)}
FORGOTTEN = "PX00417"
WARD = "Zwaluwnest"

# Brackets are globs to DuckDB, and `a=b` is a column.
AWKWARD_NAME = "l'étude [1] speaker_id=9"


def awkward_copy(corpus: Path, parent: Path) -> Path:
    return Path(shutil.copytree(corpus, parent / AWKWARD_NAME)).resolve()


@dataclass(frozen=True)
class Study:
    folder: Path

    @property
    def corpus(self) -> Path:
        return self.folder / "study"

    def copy(self, parent: Path) -> Path:
        return awkward_copy(self.corpus, parent)

    def commands(self, corpus: Path) -> dict[str, list[str]]:
        options = {
            "ingest": [self.folder / "later.csv"],
            "import speakers": ["speakers", self.folder / "tumours.csv"],
            "import visits": ["visits", self.folder / "visits.csv"],
            "align": ["--start", "PX30417_a"],
            "run": ["deviation"],
            "measure": ["--kinds", "timing,heard,plosives"],
            "compact": [],
            "reestimate": ["--model", "paper"],
            "correct": ["PX10417", "--set", "age=71", "--set", "t_stage=pT3"],
            "remove": ["PX20417_a", "--yes"],
            "forget": [FORGOTTEN, "--yes"],
            "forget --column": ["--column", "ward", "--yes"],
        }
        return {name: [name.split()[0], str(corpus), *map(str, rest)] for name, rest in options.items()}


def build_study(folder: Path) -> Study:
    """Two ingests leave files to compact, and the run keeps a snapshot for `forget` to erase."""
    study = Study(folder.resolve())
    folder.mkdir(parents=True, exist_ok=True)
    takes = [f"{speaker}_a" for speaker in SPEAKERS] + ["PX10417_b", "PX30417_b"]
    for index, take in enumerate(takes):
        audio = speak(TEXT, variant=f"{'mf'[index % 2]}{index % 4 + 1}", words_per_minute=150 + 4 * index)
        soundfile.write(folder / f"{take}.wav", *audio)
    sheets = {
        "speakers": [
            "speaker_id,role,age,ward",
            *(f"{name},{role},60,{WARD}" for name, role in SPEAKERS.items()),
        ],
        "visits": ["speaker_id,visit,days_since_treatment,shi", "PX10417,pre,-7,12", "PX10417,post,90,40"],
        "tumours": ["speaker_id,site,t_stage,hospital", "PX10417,tonsil,T2,north", "PX30417,tonsil,T4,south"],
        "texts": ["text_id,language,text", f"kat,nl,{TEXT}"],
    }
    for name, some in {"first": takes[:5], "second": takes[5:8], "later": takes[8:]}.items():
        sheets[name] = ["file,speaker_id,text_id", *(f"{take}.wav,{take[:-2]},kat" for take in some)]
    for name, lines in sheets.items():
        (folder / f"{name}.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    for command, *options in (
        [
            "ingest",
            folder / "first.csv",
            "--speakers",
            folder / "speakers.csv",
            "--texts",
            folder / "texts.csv",
        ],
        ["ingest", folder / "second.csv"],
        ["align"],
        ["run", "deviation"],
    ):
        outcome = run_command([str(command), str(study.corpus), *map(str, options)], study.corpus)
        if outcome.status:
            raise RuntimeError(outcome.output)
    return study
