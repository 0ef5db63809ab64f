"""Columns that say who a speaker is. They are stored only if the user asks for it."""

import re

import polars as pl

from afdb.ingest.sheets.headers import snake_case, without_remark

BIRTH_DATES = "birth dates"

_PERSON = """(first|last|family|given|full|middle|maiden|sur|fore|nick|married|birth|legal|preferred|voor
    |achter|roep|meisjes|volledige|vor|nach|familien|geburts|pre|famille|pat(ient(en|s)?)?|pt|participants?
    |subjects?|speakers?|child|contact|partner|spouse|parent|mother|father|carer|caregiver|nextofkin|emergency
    |client|deelnemer|proband(en)?|jeunefille|usage|gp|doctor|huisarts|of|the|and|en|und|et|de|du
    |des|der|van|zu|[0-9])"""
_NUMBER = "(id|no|nr|num|number|nummer|numero|code)"
_SPEAKER = (
    "(pat(ient(en|e|in)?)?|pt?|participant|subject|speaker|case|fall|client|deelnemer|proband(en)?|sujet"
    f"|perso?on(ne)?|who|wie|wer|){_NUMBER}?"
)
_PERSONAL_FIELD = re.compile(
    rf"dob|ddn|zip|plz|tel|initial(s|en|es)|voorletters|{_PERSON}+(name|naam|nom)|\w+{_NUMBER}", re.VERBOSE
)
# These number the study's own things.
_OF_THE_STUDY = re.compile(
    r"stud|record|castor|text|file|session|visit|trial|sample|match|pair|control|rater"
)

# What a column holds: a pattern for its header without spaces, and one that some cell must fit.
_BY_HEADER = [
    (
        BIRTH_DATES,
        r".*(birth|geboor|gebor|gebdat|geburt|naiss|born).*|(pat(ient)?)?(dob|gb?d|gebdt?|geb|dd?n|ne+(le)?)",
        r"\d{5}|\d\W+\w+\W+\d",
    ),
    (
        "names",
        f"({_PERSON}*(names?|naam|namen|nom|initials|initialen|initiales|voorl(etters)?|tussenvoegsel|nachn|vorn))+{_PERSON}*",
        ".",
    ),
    ("names", "(nextofkin|contact(person|persoon)?|emergencycontact)", r"\p{L}{4}"),
    (
        "addresses",
        r".*(add?ress?e?|anschrift|street|straat|strasse|post(al)?code|postleitzahl|zipcode|codepostal"
        rf"|(house|huis|haus){_NUMBER}).*|zip|plz|rue|woonplaats|wohnort|domicile",
        ".",
    ),
    (
        "contact details",
        r".*(phone|telefo|mobiel|mobile|handy|fax|gsm|contact).*|tel.*|cell|mob",
        r"(\d[ ()./-]*){7}",
    ),
    (
        "hospital numbers",
        rf"(pat(ient)?)?(hospital|hosp|ziekenhuis|zkh|klinik|krankenhaus|medicalrecord|chart|dossier|epd|ehr|emr|zis"
        rf"|(health)?insurance|versicherten|versicherungs|verzekerings|polis|burgerservice|socialsecurity|national"
        rf"|passport|rijksregister|fall)(patient|record)?{_NUMBER}|.*(mrn|bsn|ssn|nhs{_NUMBER}).*"
        r"|nhs|ipp|ni[pr]|upn|chi|epd|mdn|zis|niss|insz|ahv|avs|n?ss|secu|dossier",
        r"(\d[ .-]?){4}",
    ),
]
_BY_CELLS = {
    "contact details": r"[\w.]@[\w-]+\.\p{L}{2}|(^|\s)(\+\d{2}[\d ()-]{8,}\d|0\d{1,4}[ -]\d{6,8})\b",
    "addresses": (
        r"(?i)^\d+\w?,? (\p{L}+ )+(street|st|road|rd|avenue|lane|drive)\b|^\d+,? rue "
        r"|\p{L}(straat|laan|plein|gracht|stra(ss|ß)e|str\.) \d"
    ),
}
_FULL_NAME = r"^[\p{L}.'-]{2,},? ([\p{L}.'-]+ )*\p{L}[\p{L}.'-]+$|^\p{L}{2,}, ?\p{Lu}"
_SURNAME = r"^\p{Lu}\p{Ll}{2,}$"
# `J. de Vries` and `Vries, J.P.` are people under any header.
_WITH_INITIALS = r"^(\p{Lu}\. ?)+(\p{Ll}+ )*\p{Lu}\p{Ll}{2,}$|^(\p{L}+ )*\p{Lu}\p{Ll}{2,}, ?(\p{Lu}\. ?)+$"
# Nobody in a study today was treated or recorded before 1980.
_EARLY_DATE = r"^(\d\d?[-/.]\d\d?[-/.]19[1-7]\d|19[1-7]\d-\d\d-\d\d)\b"
_COMPACT_DATE = r"^(19|20)\d\d[01]\d[0-3]\d"
# Study codes are short. Castor's have six digits.
_LONG_NUMBER = r"^\p{L}{0,3}(\d[ .-]?){7,}$"


def identifies(header: str, cells: pl.Series) -> str | None:
    """What identifying data a column holds, such as `names`; None if it holds none."""
    cells, name = cells.drop_nulls(), _squeezed(header)
    # REDCap and Castor put a form's name first, as in `demo_dob` and `bl_first_name`.
    field = snake_case(without_remark(header)).partition("_")[2].replace("_", "")
    names = [name, field] if _PERSONAL_FIELD.fullmatch(field) else [name]
    for kind, headers, values in _BY_HEADER:
        if (
            any(re.fullmatch(headers, each, re.VERBOSE) for each in names)
            and cells.str.contains(values).any()
        ):
            return kind
    if _mostly(cells, _EARLY_DATE):
        return BIRTH_DATES
    if _mostly(cells, _WITH_INITIALS):
        return "names"
    is_number = re.search(rf"^{_NUMBER}_|_{_NUMBER}$|nummer$|nr$", snake_case(without_remark(header)))
    if is_number and not _OF_THE_STUDY.search(name) and _long_numbers(cells):
        return "hospital numbers"
    if name and re.fullmatch(_SPEAKER, name) and _mostly(cells, _LONG_NUMBER):
        return "hospital numbers"
    by_cells = (kind for kind, values in _BY_CELLS.items() if cells.str.contains(values).any())
    return next(by_cells, None) or (unfit_as_id(header, cells) if re.fullmatch(_SPEAKER, name) else None)


def unfit_as_id(header: str, cells: pl.Series) -> str | None:
    """What a column that could be the speakers' ids holds instead: `names` or `hospital numbers`."""
    cells, name = cells.drop_nulls(), _squeezed(header)
    of_patients = name.startswith(("pat", "pt"))
    roles = cells.str.contains("(?i)pati|[ck]ontr|health|^(yes|true|false|nee|nein)$").any()
    # Under `speaker` or `code`, one word is a pseudonym.
    by_surname = of_patients or (cells.n_unique() > 1 and not re.search("speak|spr|spk|code|pseudo", name))
    if not roles and _mostly(cells, f"{_FULL_NAME}|{_SURNAME}" if by_surname else _FULL_NAME):
        return "names"
    if re.fullmatch("(p|pt|pat(ient(en)?)?)?id", name) and _long_numbers(cells):
        return "hospital numbers"
    numbered = of_patients and not name.endswith(("id", "code"))
    return "hospital numbers" if numbered and _mostly(cells, rf"{_LONG_NUMBER}|^\d{{6}}$") else None


def _squeezed(header: str) -> str:
    return snake_case(without_remark(header)).removeprefix("column_").replace("_", "")


def _long_numbers(cells: pl.Series) -> bool:
    return _mostly(cells, _LONG_NUMBER) and not _mostly(cells, _COMPACT_DATE)


def _mostly(cells: pl.Series, pattern: str) -> bool:
    return 2 * cells.str.contains(pattern).sum() > len(cells)
