"""The whole recipe, from the public corpora to the shipped weights.

python -m training.run CORPORA WORK
"""

import argparse
import subprocess
import sys
from pathlib import Path


def steps(corpora: Path, work: Path) -> list[list[object]]:
    names = ("stage1", "stage2", "first", "paper1", "paper", "default")
    english, worldwide, first, early_paper, paper, default = (work / f"{name}.safetensors" for name in names)

    def fit(out: Path, start: object, labels: list[str], count: int, rate: float) -> list[object]:
        options = ["--start", start, "--steps", count, "--rate", rate]
        # Where two files time an utterance, the last one counts.
        return ["fit", work, out, *options, "--labels", *labels, "english.jsonl"]

    return [
        ["corpora", corpora, work],
        ["transcribe", work],
        ["sphinx", work],
        ["english", work],
        fit(english, "default", [], 800, 0.003),
        ["hear", work, english, "heard"],
        ["relabel", work, "heard", "round1.jsonl", "--features-only"],
        fit(worldwide, english, ["round1.jsonl"], 1000, 0.003),
        ["hear", work, worldwide, "heard"],
        ["relabel", work, "heard", "round2.jsonl"],
        fit(early_paper, "paper", ["round2.jsonl"], 3000, 0.01),
        fit(paper, early_paper, ["round2.jsonl"], 12_000, 0.005),
        [*fit(first, worldwide, ["round2.jsonl"], 10_000, 0.002), "--nasal-vowels"],
        ["encode", work],
        ["hear", work, first, "heard"],
        ["relabel", work, "heard", "round3.jsonl"],
        ["teach", work, "round3.jsonl", "heard", "taught"],
        ["relabel", work, "taught", "round4.jsonl"],
        ["distil", work, default, "--start", first, "--teacher", "taught", "--labels", "round4.jsonl"],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder that training/README.md describes")
    parser.add_argument("work", type=Path, help="receives decoded audio, labels and weights: about 12 GB")
    parser.add_argument("--first", type=int, default=1, help="the step to begin with")
    options = parser.parse_args()
    for number, (module, *arguments) in enumerate(steps(options.corpora, options.work), 1):
        if number >= options.first:
            print(f"Step {number}: {module}", flush=True)
            subprocess.run([sys.executable, "-m", f"training.{module}", *map(str, arguments)], check=True)


if __name__ == "__main__":
    main()
