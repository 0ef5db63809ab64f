import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afdb import AfdbError
from afdb.patterns.language.parser import parse
from afdb.patterns.language.syntax import PatternError
from afdb.store.library import named_queries
from tests.patterns.corpora import corpus_of, spelt


@pytest.mark.parametrize(
    "spellings",
    [
        (
            "<+manner_vowel,-manner_stop>-<+manner_stop,-manner_vowel>",
            "vowel-plosive",
            "{ +vowel, –plosive} – {–vowel, +plosive}",
            "<-Stop, +VOWEL, +vowel>\n− @<stop>=0.50, vowel<.5>",
            "((<+vowel,-stop>))-0..10ms-<-vowel,+stop,20..ms>",
        ),
        ("<+round_round,+static_static,-manner_null>", "<+round,+static,-silence>"),
        ("<manner_nasal>0.3>", "<nasal > 0.30 >", "{nasal>.3}"),
        ("<+manner_stop,30..120ms>", "<0.03..0.12s,+stop>", "<+stop,21ms..0.129s>"),
        ('<words="kat">', "<Word=kat>", "<word='kat'>", "<word=“kat”>", '<"words"="kat">'),
        ('<"my tier"~"a""é">', "<'My Tier'~'a\"e\u0301'>"),
        (
            "<+manner_vowel>-<+manner_fric>|<+manner_vowel>-<+manner_stop>",
            "<+vowel>-(<+stop>|<+fric>)",
            "<+vowel>-@(<+fric>|<+stop>|<+fric>)",
        ),
    ],
)
def test_spellings_of_one_pattern(spellings):
    assert {str(parse(text)) for text in spellings} == {spellings[0]}


@pytest.mark.parametrize(
    ("text", "first", "target"),
    [
        ("vowel-velar", "manner_vowel", "place_velar"),
        ("nasalised-vowel", "manner_nasal", "manner_nasal"),
        ("<+voiced,+vowel>-<+voiced,+stop>", "manner_vowel", "manner_stop"),
        ("<+vowel>-<+stop>-@<nasal>0.3>", "manner_vowel", "manner_nasal"),
        ('<-vowel>-<phone="t">', None, None),
    ],
)
def test_features_that_the_steps_are_about(text, first, target):
    assert (parse(text).first_feature, parse(text).target_feature) == (first, target)


@pytest.mark.parametrize(
    ("marked", "cause"),
    [
        ("<+^vowl>", "Did you mean vowel?"),
        ("<+^nil>", "frontback_nil, round_nil"),
        ("<^vowel>-<+stop>", "Write +vowel, -vowel"),
        ("<+vowel^", "closing >"),
        ("{+vowel^>", "closing }"),
        ("<+vowel>^<+stop>", "Expected - and another step"),
        ("<+vowel>-^", "Expected a step"),
        ("^", "Expected a step"),
        ("<^>", "Expected a test"),
        ("(<+vowel>|<+stop>^", "closing )"),
        ("<nasal>^30>", "between 0 and 1"),
        ("<nasal>0^,3>", "with a point"),
        ("<nasal^=0.3>", "Compare a feature"),
        ("<^+nasal>0.3>", "takes no sign"),
        ('<word=^"kat>', "never closed"),
        ("<+stop,30..120^>", "unit ms or s"),
        ("<+stop,^120..30ms>", "smaller bound"),
        ("<+stop,^31..39ms>", "steps of 10 ms"),
        ("<+stop,^0..10ms>", "at least 20 ms"),
        ("^<30..120ms>", "needs a test"),
        ("<+vowel>-^30..ms-<+stop>", "upper bound"),
        ("<+vowel>-^0..61s-<+stop>", "at most 60 s"),
        ("@<+vowel>-^@<+stop>", "Only one step"),
        ("(^@<+vowel>|<+nasal>)-<+stop>", "every alternative"),
        ("<+vowel> ^& <+stop>", "no meaning"),
        ("^[+vowel]", "angle brackets"),
    ],
)
def test_errors_point_at_the_place(marked, cause):
    with pytest.raises(PatternError) as caught:
        parse(marked.replace("^", ""))
    message, shown, caret = str(caught.value).split("\n")
    assert cause in message
    assert shown[: caret.index("^")] + "^" + shown[caret.index("^") :] == "  " + marked


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("<+vowel>" + " " * 10_000, "10,000 characters"),
        ("(" * 5000, "nested at most 16"),
        ("-".join(["<+vowel>"] * 17), "16 steps in a row"),
        ("-".join(["(<+vowel>|<+stop>)"] * 16), "more than 128 steps"),
        ("<" + ",".join(["+vowel"] * 33) + ">", "32 tests"),
        ("|".join(f'<word="{number}">' for number in range(33)), "32 tier tests"),
        (f"<+stop,0..{'9' * 9000}ms>", "at most 3,600 s"),
    ],
    ids=lambda value: value[:20],
)
def test_limits(text, limit):
    with pytest.raises(AfdbError, match=limit):
        parse(text)


def test_an_unknown_name_suggests_a_known_one():
    with pytest.raises(AfdbError, match="Did you mean vowel-plosive"):
        parse("vowel-plosives")


PIECES = [
    *"<>{}()|@,+-–=~\"'. 019\\\n\0é\ud800",
    "..",
    "ms",
    "s",
    "vowel",
    "word",
    "<+stop>",
    "0.3",
    "!=",
    "-0..80ms-",
]
SEEDS = [
    *(named.text for named in named_queries("pattern").values()),
    '(<nasal>0.3>|<word="kat",30..120ms>)-0..80ms-@<word~"^[ptk]">',
]


def mutants(count):
    rng = random.Random(0)
    for _ in range(count):
        text = rng.choice(SEEDS)
        for _ in range(rng.choice([1, 1, 2, 5])):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice([*PIECES, *[""] * 10]) + text[at + rng.choice([0, 0, 1, 1, 4]) :]
        yield text


def parsed_or_refused(text):
    try:
        pattern = parse(text)
    except AfdbError:
        return None
    assert str(parse(str(pattern))) == str(pattern)
    return pattern


def test_mutated_patterns_run_or_get_a_clear_error(tmp_path):
    parsed = {str(pattern): text for text in mutants(10_000) if (pattern := parsed_or_refused(text))}
    assert len(parsed) > 100
    corpus = corpus_of(tmp_path, {"a": spelt("VVVPPPVVV")}, segments=[("a", "words", 0, 1, "kat", "user")])
    for text in list(parsed.values())[:40]:
        try:
            assert corpus.count(text).height == 1
        except PatternError:
            continue


@given(st.text(max_size=30) | st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_parses_or_gets_a_clear_error(text):
    parsed_or_refused(text)
