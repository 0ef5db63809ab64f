"""Texts for the English speech that has none, from wav2vec 2.0. It adds 250 speakers."""

import json
import sys
from pathlib import Path

import soundfile
import torch
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

from training.corpora import RATE, read_list

MODEL = "facebook/wav2vec2-base-960h"
CLIPS_PER_SPEAKER = 3


def main(work: Path) -> None:
    processor = Wav2Vec2Processor.from_pretrained(MODEL)
    model = Wav2Vec2ForCTC.from_pretrained(MODEL).eval().to(torch.bfloat16)
    speakers: list[str] = []
    with (work / "transcripts.jsonl").open("w") as out, torch.inference_mode():
        for utterance in read_list(work):
            if utterance.text or speakers.count(utterance.speaker) == CLIPS_PER_SPEAKER:
                continue
            speakers.append(utterance.speaker)
            samples, _ = soundfile.read(work / "audio" / f"{utterance.name}.wav", dtype="float32")
            inputs = processor(samples, sampling_rate=RATE, return_tensors="pt").input_values
            text = processor.batch_decode(model(inputs.bfloat16()).logits.argmax(-1))[0]
            print(json.dumps({"name": utterance.name, "text": text.lower()}), file=out, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
