"""Speech encoders with random weights, small enough for tests."""

from pathlib import Path


def tiny_encoder(folder: Path, kind: str, seed: int = 0) -> Path:
    """Save a `whisper` or a `wav2vec2` of four layers as transformers does, and return the folder."""
    import torch
    import transformers

    torch.manual_seed(seed)
    if kind == "whisper":
        sizes = {"d_model": 48, "encoder_ffn_dim": 48, "decoder_ffn_dim": 8, "decoder_layers": 1}
        model = transformers.WhisperModel(transformers.WhisperConfig(**sizes, init_std=0.1))
        front_end = transformers.WhisperFeatureExtractor()
    else:
        sizes = {"hidden_size": 48, "intermediate_size": 48, "num_hidden_layers": 4, "conv_dim": [8] * 7}
        model = transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(**sizes, feat_extract_norm="layer"))
        front_end = transformers.Wav2Vec2FeatureExtractor(do_normalize=False)
    model.save_pretrained(folder)
    front_end.save_pretrained(folder)
    return folder
