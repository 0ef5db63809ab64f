import csv
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afdb.articulation.features import FEATURES, GROUPS
from afdb.articulation.phones import MODEL_PHONES, inventory, nearest_phone, phone_features, phone_table
from afdb.articulation.pronunciation import pronounce
from afdb.errors import AfdbError


def values(label, alphabet=None):
    return " ".join(
        FEATURES[column].split("_")[1] for column in np.flatnonzero(phone_features(label, alphabet))
    )


def test_arpabet_agrees_with_the_scoring_table(shared_data):
    with (shared_data.parent / "arpabet-features.csv").open() as lines:
        for row in csv.DictReader(lines):
            for label in (row["phone"], row["phone"].lower() + "1"):
                assert values(label, "arpabet") == " ".join(row[group] for group in GROUPS), label


@pytest.mark.parametrize(
    ("label", "alphabet", "expected"),
    [
        ("sil", None, "null null null null null null"),
        ("χ", None, "fric velar unvoiced nil nil static"),
        ("ʀ", None, "approx velar voiced nil nil dynamic"),
        ("ç", None, "fric high unvoiced nil nil static"),
        ("t͡ʃʰ", None, "fric alveol unvoiced nil nil dynamic"),
        ("k͡p", None, "stop velar unvoiced nil nil dynamic"),
        ("n̥", None, "nasal alveol unvoiced nil nil static"),
        ("ˈéː", None, "vowel mid voiced front unround static"),
        ("õ", None, "nasal vowel mid voiced back round static"),
        ("uo", None, "vowel high voiced back round dynamic"),
        ("G", "sampa", "fric velar voiced nil nil static"),
        ("G", "arpabet", "stop velar voiced nil nil dynamic"),
        ("E+", "sampa", "vowel mid voiced front unround dynamic"),
        ("E~", "sampa", "nasal vowel mid voiced front unround static"),
    ],
)
def test_features(label, alphabet, expected):
    assert values(label, alphabet) == expected


@pytest.mark.parametrize("label", "spn hello 42 ?! <usb> <a> [e] {NS} (a) cat um ns xxx @@ t? *".split())  # noqa: SIM905
def test_other_labels_have_no_features(label):
    assert phone_features(label) is None


@pytest.mark.parametrize(
    ("labels", "ipa"),
    [
        ("aj aw ow ɔj əw tʲ ɫ̩ ʈʂ cʰ", "aɪ aʊ oʊ ɔɪ oʊ t ɫ ʈʂ c"),
        ('O6 i:6 E:6 I@ e@ U@ aI6 t_S t_h n= a~ "e:', "ɔɐ iɐ ɛɐ ɪə eə ʊə aɪɐ tʃ t n a e"),
        ("Q a C t", "ʔ a ç t"),
        ("D @ d Q g", "ð ə d ɒ ɡ"),
        ("K_B AE1_I ah_E", "k æ ʌ"),
        (r"\sh \ic \ng \sw t\^h", "ʃ ɪ ŋ ə t"),
    ],
)
def test_labels_of_mfa_maus_and_praat(labels, ipa):
    alphabet = phone_table().alphabet_of(labels.split())
    assert [phone_table().to_ipa(label, alphabet) for label in labels.split()] == ipa.split()


@pytest.mark.parametrize(
    ("language", "text", "sentences"),
    [
        ("en", "open [cough] the <noise> {NS} (clears throat) window ((door slams shut))", "open the window"),
        ("en", "It (the old one) fell.", "It the old one fell"),
        (
            "en",
            "*PAR:\t<I want> [/] I &-uh want &=laughs xxx (.) 0the cookie@f +...",
            "I want I uh want cookie",
        ),
        (
            "en",
            "@Begin\n*PAR:\t(be)cause ba:by [: doll] +/. \x151_2\x15\n%mor:\tn|x\n*PAR:\tno",
            "cause baby|no",
        ),
        ("en", "No. 5 said no. So do I. Mr. J. Ray Jr. left.", "No 5 said no|So do I|Mr J Ray Jr left"),
        ("en", "the cat sat. the dog ran.", "the cat sat|the dog ran"),
        (
            "de",
            "Am 3. Juni, z. B. mit Dr. Ott. Zähl bis 3. Dann los.",
            "Am 3 Juni z.B mit Dr Ott|Zähl bis 3|Dann los",
        ),
        ("nl", "Zie blz. 3, evt. Mw. Smit. Ja.", "Zie blz 3 evt Mw Smit|Ja"),
        ("cs", "Dne 3. června. Ano.", "Dne 3 června|Ano"),
    ],
)
def test_only_what_is_said_is_pronounced_in_its_sentence(language, text, sentences):
    expected = [(word, number) for number, words in enumerate(sentences.split("|")) for word in words.split()]
    assert [(word.text, word.sentence) for word in pronounce(text, language)] == expected


@pytest.mark.parametrize(
    ("language", "short", "full"),
    [
        ("de", "am 3. Juni", "am dritten Juni"),
        ("de", "der 2. Mann", "der zweite Mann"),
        ("de", "mein 5. Hund", "mein fünfter Hund"),
        ("de", "Dr. Ott", "Doktor Ott"),
        ("nl", "de 3de dag", "de derde dag"),
    ],
)
def test_ordinals_and_abbreviations_sound_as_if_written_out(language, short, full):
    assert [word[1:] for word in pronounce(short, language)] == [
        word[1:] for word in pronounce(full, language)
    ]


def test_the_alphabet_is_judged_from_all_labels():
    alphabet_of = phone_table().alphabet_of
    assert alphabet_of(["S", "N", "AH0", "T"]) == alphabet_of(["s", "n", "ah", "iy"]) == "arpabet"
    assert alphabet_of(["S", "N", "@", "E+", "t"]) == "sampa"
    assert alphabet_of(["s", "n", "ə", "t"]) == "ipa"


def test_every_phone_has_a_posterior():
    assert [nearest_phone(phone) for phone in MODEL_PHONES] == list(range(len(MODEL_PHONES)))
    assert [MODEL_PHONES[nearest_phone(phone)] for phone in ("aː", "tʲ", "χ", "ɾ")] == ["a", "t", "x", "r"]
    assert all(set(inventory(language)) < set(MODEL_PHONES) for language in ("cs", "hu", "ru"))


def test_words_keep_their_spelling_and_sentence():
    words = pronounce('"Call Dr. Ray," she said — 21 times! A zorblax...\nThe end', "en")
    assert [word.text for word in words] == [
        "Call",
        "Dr",
        "Ray",
        "she",
        "said",
        "21",
        "times",
        "A",
        "zorblax",
        "The",
        "end",
    ]
    assert [word.sentence for word in words] == [0] * 7 + [1] * 2 + [2] * 2
    assert "".join(words[5].phones) == "twɛntiwʌn"
    assert words[7].phones != ("eɪ",)


@pytest.mark.parametrize("language", ["nl", "NL", "nl_BE", "Dutch"])
def test_dutch(language):
    assert [word.phones for word in pronounce("'t Huis, goed.", language)] == [
        ("ə", "t"),
        ("h", "œy", "s"),
        ("ɣ", "u", "t"),
    ]


def test_an_unknown_language_is_an_error():
    with pytest.raises(AfdbError, match="Did you mean dutch"):
        pronounce("kat", "Duch")


@given(st.text("ab eé.,-'[]<>&1\n\0жα", max_size=40), st.sampled_from(["nl", "en", "ru"]))
def test_any_text_gives_known_phones(text, language):
    for word in pronounce(text, language):
        assert word.phones and all(nearest_phone(phone) for phone in word.phones)


def test_threads_do_not_mix_languages():
    jobs = [(f"{number} g", language) for number in range(700, 730) for language in ("nl", "en")]
    with ThreadPoolExecutor(4) as pool:
        letters = {
            (job[1], words[-1].phones[0])
            for job, words in zip(jobs, pool.map(lambda job: pronounce(*job), jobs), strict=True)
        }
    assert letters == {("nl", "ɣ"), ("en", "dʒ")}
