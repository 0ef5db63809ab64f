import shutil

import pytest
import soundfile

import afdb
from afdb.formats.kaldi import read_kaldi


def write(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_bytes(text.encode())
    return folder


def test_an_export_meets_kaldis_rules_and_reads_back_after_a_move(small_original, cli, tmp_path):
    assert cli("export", small_original.path, "kaldi", tmp_path / "out").status == 0
    files = {
        path.name: path.read_bytes().splitlines() for path in (tmp_path / "out").iterdir() if path.is_file()
    }
    keys = {name: [line.split()[0] for line in lines] for name, lines in files.items()}
    assert all(each == sorted(set(each)) for each in keys.values())
    assert keys["wav.scp"] == keys["utt2spk"] == keys["text"] and keys["spk2utt"] == keys["spk2gender"]
    pairs = [line.split() for line in files["utt2spk"]]
    assert pairs == [[key, line.split()[0]] for line in files["spk2utt"] for key in line.split()[1:]]
    assert files["spk2score"] == [b"007 5.5", b"a-1 9"] and files["language"] == [b"nl"]
    assert {soundfile.info(line.split(maxsplit=1)[1].decode()).subtype for line in files["wav.scp"]} == {
        "PCM_16"
    }
    assert "not empty" in cli("export", small_original.path, "kaldi", tmp_path / "out").err

    copy = afdb.open(tmp_path / "copy", create=True)
    copy.ingest(shutil.move(tmp_path / "out", tmp_path / "moved"))
    query = """SELECT recording_id, speaker_id, role, sex, age, text_id, language, text, audio_file
        FROM cohort JOIN texts USING (text_id) ORDER BY 1"""
    assert copy.sql(query).rows() == small_original.sql(query).rows()


def test_a_pathbench_folder_with_segments_is_ingested(sources, tmp_path):
    shutil.copy(sources / "audio" / "p1.wav", tmp_path / "long take.wav")
    folder = write(
        tmp_path / "datasets" / "pathological" / "word" / "balanced",
        wav_scp="\ufefftake\tlong take.wav\r\n",
        segments="u1 take 0.25 1.25\nu2 take 1.5 -1\n\n",
        utt2spk="u1 007\nu2 008\n",
        text="u1 de  kat\nu2 de kat\n",
        language="nl\n",
        spk2gender="007 m\n008 f\n999 f\n",
        spk2score="007 61.5\n008 N/A\n",
    )
    corpus = afdb.open(tmp_path / "study", create=True)
    corpus.ingest(folder)
    rest = soundfile.info(tmp_path / "long take.wav").duration - 1.5
    rows = corpus.sql(
        "SELECT speaker_id, role, sex, text, duration_s FROM cohort JOIN texts USING (text_id) ORDER BY 1"
    )
    assert rows.rows() == [
        ("007", "patient", "m", "de kat", pytest.approx(1, abs=1e-3)),
        ("008", "patient", "f", "de kat", pytest.approx(rest, abs=1e-3)),
    ]
    assert corpus.sql("SELECT recording_id, scale, value FROM ratings").rows() == [
        ("u1", "speaker_score", 61.5)
    ]


def test_a_command_in_wav_scp_is_never_run(cli, tmp_path):
    folder = write(tmp_path / "data", wav_scp=f"u1 touch {tmp_path / 'ran'} |\n")
    outcome = cli("ingest", tmp_path / "study", folder)
    assert outcome.status == 1 and "u1 is a command" in outcome.err
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"wav_scp": ""}, "lists no audio"),
        ({"wav_scp": "u1 a.wav\nu1 b.wav"}, "line 2: u1 stands here again"),
        ({"utt2spk": "u2 s"}, "no speaker for u1"),
        ({"segments": "x u1 2 1"}, "after x"),
        ({"segments": "x u9 0 1"}, "after x"),
        ({"segments": "x u1 nan"}, "after x"),
    ],
)
def test_a_broken_folder_is_refused(tmp_path, files, message):
    with pytest.raises(afdb.AfdbError, match=message):
        read_kaldi(write(tmp_path, **{"wav_scp": "u1 a.wav", **files}))
