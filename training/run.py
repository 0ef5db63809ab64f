"""The whole recipe, from the public corpora to the weights of `default`.

python -m training.run CORPORA WORK
"""

import argparse
import subprocess
import sys
from pathlib import Path


def steps(corpora: Path, work: Path) -> list[list[object]]:
    return [
        ["corpora", corpora, work],
        ["english", work],
        ["sphinx", work],
        ["encode", work],
        ["teach", work, "--steps", 400],
        ["relabel", work, "round1.jsonl", "--features-only"],
        ["teach", work, "--steps", 600, "--labels", "round1.jsonl"],
        ["relabel", work, "round2.jsonl"],
        ["teach", work, "--steps", 2000, "--labels", "round2.jsonl"],
        ["relabel", work, "round3.jsonl"],
        ["rooms", work],
        ["distil", work, "round3.jsonl", "first"],
        ["distil", work, "round3.jsonl", "default"],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder that training/README.md describes")
    parser.add_argument("work", type=Path, help="receives decoded audio, labels and weights: about 10 GB")
    parser.add_argument("--first", type=int, default=1, help="the step to begin with")
    options = parser.parse_args()
    for number, (module, *arguments) in enumerate(steps(options.corpora, options.work), 1):
        if number >= options.first:
            print(f"Step {number}: {module}", flush=True)
            subprocess.run([sys.executable, "-m", f"training.{module}", *map(str, arguments)], check=True)


if __name__ == "__main__":
    main()
