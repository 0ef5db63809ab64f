"""Which words of a written text are said, and where its phrases and sentences end."""

import re
import unicodedata
from typing import NamedTuple

_PHRASE_WORDS = 40

# Words that show a longer stretch in round brackets to be a transcriber's note.
_NOTED = (
    r"cough(s|ing)|laugh(s|ing|ter)|clears|swallows|sighs|unintelligible|inaudible|pause|\d+ ?s(ec(onds?)?)?"
    r"|hoest|kucht|lacht|slikt|onverstaanbaar|hustet|räuspert|schluckt|unverständlich|tousse|rit|rires"
)
# In order, each with what takes its place. CHAT is the transcription format of TalkBank.
_UNSAID = [
    (re.compile(pattern, re.MULTILINE), kept)
    for pattern, kept in [
        (r"^(@[A-Z]|%[a-z]+:).*(\n\t.*)*|^\*\w+:|\x15[^\x15]*\x15", " "),  # CHAT's lines, speakers, times.
        (r"<([^<>]*)>(?=\s*\[([/<>?!*:=%]|e\]|x \d))", r"\1"),  # The said words that a CHAT code is about.
        (r"\[[^\[\]]*\]|\{[^{}]*\}|<[^\s<>][^<>]*>|\(\([^()]*\)\)|(?<!\S)\*\w[^*\n]*\*", " "),
        (r"(?<=\w)\(\w+\)|\(\w+\)(?=\w)", ""),  # Sounds left out: (be)cause.
        # A longer stretch in round brackets is part of the sentence.
        (r"\(([^\W\d]+( [^\W\d]+)?|\.+|(\d+:)?\d+\.\d*)\)", " "),
        (rf"(?i)\([^()]*\b({_NOTED})\b[^()]*\)", " "),
        (r"(?<=[^\W\d])\*[vdauzx]\b|(?<!\S)ggg\b", ""),  # The Spoken Dutch Corpus's marks.
        (r"(?<!\S)(&[=*{}][\w:=]+|0[^\W\d]\w*|(xxx|yyy|www)\b(?!\.\w)|0(?= [.?!]\s*$))", " "),
        (r"(?<!\S)&[-+~]?(?=\w)|(?<=\w)@[a-z]{1,3}([:$][\w:$&+]+)?(?![\w-]|\.\w)", ""),  # &-uh, woof@o.
        (r"(?<=[^\W\d])[:^]+(?=[^\W\d])|↫[^↫]*↫|[↑↓≠⌈⌉⌊⌋]", ""),  # Drawls and breaks within a word.
        (r"(?<=[^\W\d])[+_](?=[^\W\d])", "-"),  # Compounds.
        (r"(?<!\S)\+[\"/.,<^+!?]*?([.!?]?)(?<!\s\+)(?<!^\+)(?!\S)", r"\1"),  # +... and +/. end an utterance.
    ]
]
_TOKEN = re.compile(r"[^\s—–…]+[—–…]*\n?|[—–…\n]")
_OUTER_PUNCTUATION = re.compile(r"^[^\w%&+€$£°]+|[^\w%&+€$£°]+$")
_SENTENCE_END = re.compile(r"[.!?…।。]\W*$")
_FULL_STOP = re.compile(r".*\w\.[,;:)]*\s*")

# Abbreviations, and how they are said where eSpeak NG does not know.
_ANYWHERE = "dr mr mrs ms st prof dhr mevr bijv nr etc vs ca"
_ABBREVIATIONS = {
    "en": "jr=junior sr=senior vs=versus mt=mount approx=approximately dept=department prof=professor "
    "ave=avenue rd=road capt=captain lt=lieutenant sgt=sergeant rev=reverend inc ltd cf messrs "
    "feb=february aug=august sept=september oct=october nov=november dec=december",
    "nl": "dr=dokter dhr=meneer mevr=mevrouw mw=mevrouw mr=meester prof=professor bijv=bijvoorbeeld "
    "bv=bijvoorbeeld nr=nummer blz=bladzijde ca=circa st=sint ir=ingenieur ing=ingenieur drs=doctorandus "
    "evt=eventueel incl=inclusief excl=exclusief resp=respectievelijk ong=ongeveer zgn=zogenaamde enz "
    "o.a=onder-andere d.w.z=dat-wil-zeggen m.a.w=met-andere-woorden i.p.v=in-plaats-van",
    "de": "dr=Doktor prof=Professor hr=Herr fr=Frau frl=Fräulein nr=Nummer st=Sankt str=Straße ca=zirka "
    "bzw=beziehungsweise usw=und-so-weiter evtl=eventuell ggf=gegebenenfalls inkl=inklusive vgl=vergleiche "
    "bspw=beispielsweise sog=sogenannte mio=Millionen mrd=Milliarden abb=Abbildung tel=Telefon med dipl "
    "jh=Jahrhundert "
    "z.b=zum-Beispiel d.h=das-heißt u.a=unter-anderem",
    "fr": "m=monsieur mm=messieurs dr=docteur pr=professeur st=saint ste=sainte av=avenue env=environ "
    "mme mlle cf p.ex=par-exemple c.-à-d=c'est-à-dire",
    "es": "sr=señor sra=señora srta=señorita dr=doctor dra=doctora ud=usted uds=ustedes",
    "it": "sig=signor dott=dottor ecc=eccetera",
}
_INITIALS = re.compile(r"([^\W\d]{1,2}\.)+[^\W\d]|(?!I)[A-ZÀ-Þ]")
_BEFORE_NUMBERS = {
    "no",
    "nos",
    "p",
    "pp",
    "fig",
    "vol",
    "art",
    "ch",
    "tel",
    "jan",
    "mar",
    "apr",
    "jun",
    "jul",
}

# Languages that write the third as `3.`
_DOTTED_ORDINALS = {"de", "da", "nb", "is", "fi", "et", "lv", "cs", "sk", "pl", "sl", "hr", "sr", "hu", "tr"}
_GERMAN_MONTH = re.compile(r"Januar|Jänner|Februar|März|April|Mai|Ju[nl]i|August|(Sept|Nov|Dez)ember|Oktober")
_GERMAN_OWNER = "([mdsk]?ein|ihr|unser|eur|jed|dies)"
_GERMAN_DATIVE = "in|an|auf|bei|mit|nach|seit|von|vor|ab|aus|zu"
# The words before a German ordinal, and the ending that they give it.
_GERMAN_ENDINGS = [
    (re.compile(rf"\b({before})( \d+\.? (und|oder|bis))?$"), ending)
    for before, ending in [
        (
            rf"am|im|vom|zum|zur|beim|de[mns]|{_GERMAN_OWNER}e[mnr]|({_GERMAN_DATIVE}) der",
            "n",
        ),
        (rf"der|die|das|ins|ans|{_GERMAN_OWNER}es?", ""),
        (rf"{_GERMAN_OWNER}|als", "r"),
    ]
]


class Written(NamedTuple):
    """A word as written, without the punctuation round it, and the spelling to pronounce.

    An ordinal in digits has the `ending` that follows its plain form: nothing, or German `n` or `r`.
    """

    text: str
    said: str
    ending: str | None = None


class Phrase(NamedTuple):
    """The words between two punctuation marks, and their sentence, from 0."""

    words: list[Written]
    sentence: int


def phrases(text: str, language: str) -> list[Phrase]:
    """The phrases of a text, without notes and CHAT's marks. `language` is a code such as `nl`."""
    tokens = _TOKEN.findall(_said(text))
    shortened = _abbreviations(language)
    # Where sentences start with a capital, a full stop before a small letter ends none.
    capitalised = next((letter.isupper() for letter in "".join(tokens) if letter.isalpha()), False)
    found = [Phrase([], 0)]
    for index, token in enumerate(tokens):
        words, sentence = found[-1]
        word, runs_on = Written(_bare(token), _bare(token)), False
        if _FULL_STOP.fullmatch(token):
            following = _bare("".join(tokens[index + 1 : index + 2]))
            before = " ".join(map(_bare, tokens[max(0, index - 3) : index])).lower()
            word = word._replace(
                said=shortened.get(word.text.lower()) or word.text,
                ending=_ordinal_ending(word.text, before, following, language),
            )
            runs_on = (
                word.ending is not None
                or _is_abbreviation(word.text, following, shortened)
                or (capitalised and following[:1].islower() and following.islower() and "\n" not in token)
            )
        if language == "nl" and re.fullmatch(r"[0-9]+(e|de|ste)", word.text):
            word = word._replace(ending="")
        if word.text:
            words.append(word)
        if _SENTENCE_END.search(token) and not runs_on:
            started = bool(words) or (len(found) > 1 and found[-2].sentence == sentence)
            found.append(Phrase([], sentence + started))
        elif words and (not token.rstrip().endswith(word.text or " ") or len(words) == _PHRASE_WORDS):
            found.append(Phrase([], sentence))
    return [phrase for phrase in found if phrase.words]


def _said(text: str) -> str:
    text = unicodedata.normalize("NFC", text).replace("\0", " ")
    for unsaid, kept in _UNSAID:
        text = unsaid.sub(kept, text)
    # `z. B.` is one word.
    return re.sub(r"(?<!\S)([a-z]\.) (?=([^\W\d]|ex)\.)", r"\1", text)


def _bare(token: str) -> str:
    # Dutch 't and 's keep their apostrophe. Brackets would switch eSpeak NG to phoneme input.
    if re.fullmatch(r"['’][tsnk]\s*", token):
        return token.strip()
    return _OUTER_PUNCTUATION.sub("", token).replace("[[", "[")


def _abbreviations(language: str) -> dict[str, str]:
    entries = f"{_ANYWHERE} {_ABBREVIATIONS.get(language, '')}".split()
    return {short: said for short, _, said in (entry.partition("=") for entry in entries)}


def _is_abbreviation(word: str, following: str, shortened: dict[str, str]) -> bool:
    before_number = word.lower() in _BEFORE_NUMBERS and following[:1].isdigit()
    return word.lower() in shortened or before_number or bool(_INITIALS.fullmatch(word))


def _ordinal_ending(word: str, before: str, following: str, language: str) -> str | None:
    """None if a word before a full stop is no ordinal. German nouns have capitals, so the article tells."""
    if not (language in _DOTTED_ORDINALS and re.fullmatch(r"[0-9]{1,3}", word) and following):
        return None
    if language != "de":
        return "" if following[0].islower() else None
    unmarked = "r" if following[0].islower() or _GERMAN_MONTH.fullmatch(following) else None
    return next((ending for words, ending in _GERMAN_ENDINGS if words.search(before)), unmarked)
