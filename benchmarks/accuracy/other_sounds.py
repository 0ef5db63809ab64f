"""What is set aside in clean recordings, whether an interviewer is found, and what a ring does to a vowel.

python -m benchmarks.accuracy.other_sounds

The thresholds were chosen on every second file or speaker of each set; these are the others.
"""

import logging
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import soundfile

import afdb
from afdb.acoustics.intrusions import find_intrusions
from afdb.acoustics.spectrum import HOP, RATE, resample
from afdb.acoustics.turns import find_turns
from afdb.articulation.estimator import Estimator, load_estimator
from afdb.articulation.features import COLUMN, PRESENT
from afdb.formats.audio import read_audio
from benchmarks.harness import SHARED_DATA
from testbed.intrusions import at_peak, beep, mixed, tune
from testbed.tasks import in_room

# Samples, and the frames of their speech.
Spoken = tuple[np.ndarray, np.ndarray]

RINGS = (
    tune(RATE, [1000, 1300] * 12, 0.06),
    tune(RATE, [1319, 1175, 740, 831, 1109, 988, 784, 659], 0.15, fading=0.3),
    beep(RATE, 1.5, 440) + beep(RATE, 1.5, 480),
)


def spoken(paths: list[Path], estimator: Estimator) -> Spoken:
    samples = np.concatenate([resample(*read_audio(path)) for path in paths])
    speech = estimator.scores(samples, RATE)[:, COLUMN["manner_null"]] < PRESENT
    return np.resize(samples, len(speech) * HOP) / samples.std(), speech


def files(name: str) -> list[Path]:
    return sorted((SHARED_DATA / name / "audio").iterdir())


def clean(name: str, recordings: list[Spoken]) -> None:
    found = [find_intrusions(*each)._asdict() for each in recordings]
    kinds = Counter(kind for masks in found for kind, mask in masks.items() if mask.any())
    print(f"{name}, {len(recordings)} clean recordings: {dict(kinds)}")


def interviews(name: str, speakers: list[Spoken]) -> None:
    """Each speaker is asked two questions of 3 s, as loudly, by each of the next three."""
    alone = sum(find_turns(*each, np.zeros_like(each[1])).other.any() for each in speakers)
    counts: Counter[str] = Counter()
    for number, (samples, speech) in enumerate(speakers):
        middle = len(speech) // 2 + int(
            np.convolve(~speech, np.ones(20), "same")[len(speech) // 2 :][:400].argmax()
        )
        for other, its_speech in (speakers[(number + step) % len(speakers)] for step in (1, 2, 3)):
            asked = np.arange(600) + max(int(its_speech.argmax()) - 20, 0)
            at = np.repeat([0, middle], 300)
            frames = np.insert(samples.reshape(-1, HOP), at, other.reshape(-1, HOP)[asked], axis=0)
            heard = np.insert(speech, at, its_speech[asked])
            is_asked = np.insert(np.zeros_like(speech), at, True)
            found, is_sure = find_turns(frames.ravel(), heard, np.zeros_like(heard))
            is_right = found[heard & is_asked].mean() > 0.8 and found[heard & ~is_asked].mean() < 0.1
            verdict = "right" if is_right else "partly" if found.any() else "missed"
            counts[verdict if is_sure else "undecided"] += 1
    print(f"{name}: turns in {alone} of {len(speakers)} lone speakers; interviews: {dict(counts)}")


def rings(folder: Path) -> None:
    """A ring of 1.2 to 1.5 s, from 6 dB under the vowel's peak to 8 dB over it, falls anywhere."""
    random = np.random.default_rng(1)
    for number, path in enumerate(files("sustained")[1::2]):
        vowel, ring = in_room(resample(*read_audio(path)), random), RINGS[number % len(RINGS)]
        at = int(random.integers(len(vowel) - len(ring)))
        rung = mixed(vowel, at_peak(ring, vowel, random.uniform(-6, 8)), at)
        for name, samples in ((path.stem, vowel), (f"{path.stem}-rung", rung)):
            soundfile.write(folder / f"{name}.wav", samples / 4, RATE, "PCM_24")
    corpus = afdb.open(folder / "study", create=True)
    corpus.ingest(*folder.glob("*.wav"), text_id="a", texts=pl.DataFrame({"text_id": "a", "task": "vowel"}))
    times = dict(corpus.sql("SELECT recording_id, phonation_time_s FROM vowel_measures").rows())
    problems = dict(corpus.sql("SELECT recording_id, left(problem, 24) FROM measured").rows())
    verdicts = Counter(
        problems[name] or ("within 5%" if abs(times[name] / times[name[:-5]] - 1) < 0.05 else "off")
        for name in problems
        if name.endswith("-rung")
    )
    print(f"Phonation times under a ring: {dict(verdicts)}")


def main() -> None:
    logging.getLogger("afdb").setLevel(logging.ERROR)
    estimator = load_estimator()
    timed = pl.read_csv(SHARED_DATA / "stella/word-times.csv")["recording_id"].unique().sort()[1::2]
    readers = [spoken([path], estimator) for path in files("stella") if path.stem in timed]
    clean("stella", readers)
    for name, step in (("saarbruecken", 2), ("rated", 12)):
        clean(name, [spoken([path], estimator) for path in files(name)[1::step]])
    interviews("stella", readers)
    # The speakers of these sets share a studio, as a patient and an interviewer do.
    for name, letters in (("nasalised", 2), ("phones-timit", 5)):
        paths = defaultdict(list)
        for path in sorted((SHARED_DATA / name).glob("*.flac")):
            paths[path.name[:letters]].append(path)
        interviews(name, [spoken(own[:10], estimator) for own in list(paths.values())[1::2]])
    with TemporaryDirectory() as folder:
        rings(Path(folder))


if __name__ == "__main__":
    main()
