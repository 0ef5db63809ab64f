"""In every container, all the sound is read at its right time, or the file is refused."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile

from afdb import AfdbError
from afdb.formats.audio import read_audio
from tests.ingest.helpers import problems, rows

RATE = 48_000
TIMES = np.arange(4 * RATE) / RATE
# A sweep, so that a shift in time shows.
SOUND = (0.3 * np.sin(2 * np.pi * (200 + 100 * TIMES) * TIMES)).astype(np.float32)
SOUND += np.random.default_rng(0).normal(0, 0.003, len(SOUND)).astype(np.float32)

PLAIN = {
    "wav": {},
    "big.wav": {"endian": "BIG"},
    "float.wav": {"subtype": "FLOAT"},
    "rf64": {},
    "w64": {},
    "aiff": {},
    "au": {},
    "caf": {},
    "sph": {"format": "NIST"},
    "flac": {},
}
OGG = {"ogg": {}, "opus": {"format": "OGG", "subtype": "OPUS"}}
CODECS = {
    "m4a": "aac",
    "mov": "pcm_s16le",
    "mkv": "flac",
    "webm": "libopus",
    "avi": "pcm_s16le",
    "wma": "wmav2",
}
EVERY = [*PLAIN, "nsp", *OGG, "mp3", *CODECS]


def write(path, samples=SOUND):
    kind = path.name.partition(".")[2]
    if kind == "nsp":
        path.write_bytes(nsp(**{"SDA_": samples}))
    elif kind in CODECS:
        write_with_ffmpeg(path, CODECS[kind], [samples])
    else:
        soundfile.write(path, samples, RATE, **(PLAIN | OGG).get(kind, {}))
    return path


def nsp(**sounds):
    chunks = {"HEDR": bytes(20) + struct.pack("<IIhh", RATE, len(SOUND), 0, 0), "NOTE": b"a note"}
    chunks |= {name: (samples * 2**15).astype("<i2").tobytes() for name, samples in sounds.items()}
    body = b"".join(name.encode() + struct.pack("<I", len(data)) + data for name, data in chunks.items())
    return b"FORMDS16" + struct.pack("<I", len(body)) + body


def write_with_ffmpeg(path, codec, tracks, *, video_s=0, start_s=0, lost=range(0)):
    options = {"movflags": "faststart"} if path.suffix in (".m4a", ".mov") else {}
    with av.open(path, "w", options=options) as container:
        streams = [container.add_stream(codec, RATE, layout="mono", bit_rate=128_000) for _ in tracks]
        if video_s:
            video = container.add_stream("mpeg4", 5, width=16, height=16)
            for number in range(5 * video_s):
                picture = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
                picture.pts, picture.time_base = number, Fraction(1, 5)
                container.mux(video.encode(picture))
            container.mux(video.encode(None))
        for stream, samples in zip(streams, tracks, strict=True):
            packets = []
            for first in range(0, len(samples), 4800):
                frame = av.AudioFrame.from_ndarray(samples[None, first : first + 4800], "fltp", "mono")
                frame.sample_rate, frame.pts, frame.time_base = (
                    RATE,
                    start_s * RATE + first,
                    Fraction(1, RATE),
                )
                packets += stream.encode(frame)
            packets += stream.encode(None)
            container.mux([packet for number, packet in enumerate(packets) if number not in lost])
    return path


def assert_whole(path, expected=SOUND, channel=None):
    samples = read_audio(path, channel).samples
    assert abs(len(samples) - len(expected)) < RATE / 10
    if path.suffix != ".wma":  # Its encoder here loses the first packet's time.
        assert np.std(samples[: len(expected)] - expected[: len(samples)]) < 0.03


@pytest.mark.parametrize("kind", EVERY)
def test_a_whole_file_is_read_and_a_truncated_one_refused(tmp_path, kind):
    assert_whole(path := write(tmp_path / f"a.{kind}"))
    content = path.read_bytes()
    for share in (0.5, 0.85):
        path.write_bytes(content[: int(share * len(content))])
        with pytest.raises(AfdbError, match=r"cut short|damaged"):
            read_audio(path)


@pytest.mark.parametrize("kind", PLAIN)
def test_sound_beyond_the_length_in_the_header_is_kept(tmp_path, kind):
    whole = write(path := tmp_path / f"a.{kind}").read_bytes()
    short = write(path, SOUND[: RATE // 2]).read_bytes()
    header = 42 if kind == "flac" else len(short) - RATE // 2 * (4 if "float" in kind else 2)
    path.write_bytes(short[:header] + whole[header:])
    assert len(read_audio(path).samples) == len(SOUND)
    assert_whole(path)


@pytest.mark.parametrize("stated", [0, 2**31 - 1, 0x7FFFF000, 2**32 - 1])
def test_a_wav_that_was_written_to_a_pipe(tmp_path, stated):
    content = write(path := tmp_path / "a.wav").read_bytes()
    path.write_bytes(content[:40] + struct.pack("<I", stated) + content[44:])
    assert_whole(path)


@pytest.mark.parametrize("stated", [RATE, 2 * len(SOUND)])
def test_tags_after_the_sound_are_no_sound(tmp_path, stated):
    content = write(path := tmp_path / "a.wav").read_bytes()
    tags = b"LIST" + struct.pack("<I", 4004) + b"INFO" + b"name" * 1000
    path.write_bytes(content[:40] + struct.pack("<I", stated) + content[44:] + tags)
    assert len(read_audio(path).samples) == len(SOUND)


@pytest.mark.parametrize("kind", [*OGG, "flac", "mp3", "mkv", "webm"])
@pytest.mark.parametrize("harm", ["overwritten", "lost"])
def test_damage_in_the_middle_is_refused(tmp_path, kind, harm):
    content = write(path := tmp_path / f"a.{kind}").read_bytes()
    first, end = len(content) * 5 // 10, len(content) * 6 // 10
    path.write_bytes(content[:first] + bytes((end - first) * (harm == "overwritten")) + content[end:])
    with pytest.raises(AfdbError, match="damaged"):
        read_audio(path)


def test_a_missing_ogg_page_or_video_packet_is_refused(tmp_path):
    pages = write(ogg := tmp_path / "a.ogg").read_bytes().split(b"OggS")
    ogg.write_bytes(b"OggS".join(pages[:4] + pages[5:]))
    for path in (ogg, write_with_ffmpeg(tmp_path / "a.mkv", "aac", [SOUND], lost=range(50, 55))):
        with pytest.raises(AfdbError, match="missing"):
            read_audio(path)


@pytest.mark.parametrize("kind", OGG)
def test_a_chained_ogg_is_read_whole(tmp_path, kind):
    links = [write(tmp_path / f"a.{kind}", half).read_bytes() for half in np.split(SOUND, 2)]
    (path := tmp_path / f"a.{kind}").write_bytes(b"".join(links))
    assert_whole(path)
    soundfile.write(path, SOUND, RATE // 2, **OGG[kind])
    path.write_bytes(links[0] + path.read_bytes())
    with pytest.raises(AfdbError, match="differ in sample rate"):
        read_audio(path)


@pytest.mark.parametrize("kind", ["wav", "aiff", "flac", "mp3", "m4a", "mkv"])
def test_files_joined_end_to_end_are_never_halved(tmp_path, kind):
    (path := tmp_path / f"a.{kind}").write_bytes(2 * write(path).read_bytes())
    try:
        assert len(read_audio(path).samples) >= 1.95 * len(SOUND)
    except AfdbError as error:
        assert "joined" in str(error) or "damaged" in str(error)


@pytest.mark.parametrize("name", ["a.mov", "a.mkv"])
def test_a_videos_sound_keeps_the_videos_time(tmp_path, name):
    path = write_with_ffmpeg(tmp_path / name, "pcm_s16le", [SOUND], video_s=7, start_s=1)
    assert_whole(path, np.pad(SOUND, (RATE, 0)))
    write_with_ffmpeg(path, "pcm_s16le", [SOUND, -SOUND], video_s=4)
    with pytest.raises(AfdbError, match=r"2 sound tracks.*--channel"):
        read_audio(path)
    assert_whole(path, -SOUND, channel=2)


def test_both_ways_of_storing_two_channels_in_nsp(tmp_path):
    for sounds in ({"SDAB": np.column_stack([SOUND, -SOUND])}, {"SDA_": SOUND, "SD_B": -SOUND}):
        (path := tmp_path / "a.nsp").write_bytes(nsp(**sounds))
        assert_whole(path, -SOUND, channel=2)


def test_a_folder_gives_all_its_recordings_and_names_the_rest(corpus, tmp_path, caplog):
    (folder := tmp_path / "in").mkdir()
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (folder / "linked").symlink_to(elsewhere)
    (elsewhere / "back").symlink_to(folder)
    for path in (folder / "a.mov", folder / "b.mkv", elsewhere / "c.nsp"):
        write(path, SOUND[:RATE])
    for name in ("d.ds2", "e", "speakers.csv"):
        (folder / name).touch()
    assert corpus.ingest(folder, dry_run=True).row(0)[:2] == ("recordings", 3)
    assert "d.ds2" in caplog.text and str(folder / "e") in caplog.text and "speakers.csv" not in caplog.text


def test_kaldis_segments_may_name_a_channel(corpus, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.column_stack([SOUND, SOUND[::-1]]), RATE)
    for name, text in {"wav.scp": "a a.wav", "utt2spk": "u s", "segments": "u a 0.5 1.5 1"}.items():
        (tmp_path / name).write_text(text)
    corpus.ingest(tmp_path, model="paper")
    assert rows(corpus, "SELECT duration_s, channel FROM recordings") == [(1, 2)]
    (tmp_path / "segments").write_text("u a 0.5 1.5 left")
    assert "perhaps a channel" in problems(corpus.ingest, tmp_path)[0]
