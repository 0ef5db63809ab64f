"""The headers that clinics use for afdb's columns, in English, Dutch, German and French."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache

# Each column's headers, without spaces. Those after a `|` count only if the sheet has none of the others.
Aliases = Mapping[str, str]

_SPEAKER = """speakerid speaker patientid participantid subjectid studyid patid pid patientcode
    participantcode speakercode subjectcode patientnumber patientno patientnr participantnumber subjectnumber
    studynumber studyno studynr studycode patientnummer studienummer studienr studiecode proefpersoon spreker
    sprecher probandenid patient participant subject spkid spk id code pseudonym
    patientennummer patientennr patientenid numeropatient idpatient npatient nopatient
    codepatient numerodupatient patnr patno deelnemer deelnemernummer deelnemersnummer deelnemerid proband
    probandennummer probandennr probandencode studiennummer studienid teilnehmer sujet locuteur | recordid"""
_FILE = """file filename filepath audiofile audiofilename audiopath wavfile soundfile recordingfile
    bestand bestandsnaam datei dateiname fichier | path audio wav"""
_RECORDING = "recordingid utteranceid uttid recid"
_TEXT_ID = "textid passageid promptid sentenceid"
_VISIT = """visit timepoint visitname occasion meetmoment bezoek visite zeitpunkt messzeitpunkt |
    redcapeventname eventname | session termin moment tijdstip | visitid visitnumber visitno"""
_DAYS = "dayssincetreatment daysaftertreatment daysposttreatment dagennabehandeling"
_AGE = """age ageyears ageinyears ageyrs ageyr agey ageatrecording recordingage ageatvisit leeftijd
    lft leeftijdjaren leeftijdjaar alter alterjahre"""

# Whichever of these a sheet has are read together: `cT` and `pT` are not one column.
STAGE_COLUMNS: Aliases = {
    "t_stage": """tstage t tcategory tclassification tclass tstadium tklasse tclassificatie stadet
        tumourtstage tumortstage stagetcategory""",
    "clinical_t": "clinicalt ct ctstage ctcategory clinicaltstage tstageclinical tstageclin ctstadium",
    "pathological_t": """pathologicalt pt ptstage ptcategory pathologicaltstage pathologictstage
        tstagepathological tstagepathologic tstagepath ptstadium | ypt yptstage""",
    "tnm": "tnm tnmstage tnmclassification tnmstadium tnmclassificatie tnmstaging stadetnm",
    "clinical_tnm": "ctnm clinicaltnm",
    "pathological_tnm": "ptnm pathologicaltnm | yptnm",
    "n_stage": "nstage n ncategory nstadium nclassification",
    "clinical_n": "clinicaln cn cnstage cncategory clinicalnstage nstageclinical",
    "pathological_n": "pathologicaln pn pnstage pncategory pathologicalnstage nstagepathological | ypn",
    "m_stage": "mstage m mcategory mstadium mclassification | cmstage cm | pmstage pm",
    "overall_stage": """overallstage stagegroup ajccstage uiccstage stage tumourstage tumorstage clinicalstage
        cancerstage stadium tumorstadium stade""",
}

SPEAKER_COLUMNS: Aliases = {
    "speaker_id": _SPEAKER,
    "role": """role group groep gruppe groupe rol studygroup patientcontrol casecontrol
        | cohort condition status type""",
    "sex": "sex gender geslacht geschlecht sekse sexe sexatbirth",
    "age": f"{_AGE} ageatinclusion ageatbaseline ageatenrolment ageatenrollment",
    "location": """tumourlocation tumorlocation localisation localization tumourlocalisation
        tumorlocalization lokalisatie tumorlocatie tumorlokalisatie lokalisation tumorlokalisation
        | location locatie""",
    "site": """tumoursite tumorsite primarysite primarytumoursite primarytumorsite siege sitetumoral |
        site""",
    "subsite": """subsite tumoursubsite tumorsubsite sublocation sublocatie sublokalisatie sublokalisation
        soussite""",
    "topography": "topography icdo icdo3 icdocode icdo3code icdotopography icdosite | icd10 icd10code icd",
    **STAGE_COLUMNS,
    "tnm_edition": "tnmedition tnmversion ajccedition uiccedition edition",
    "advanced": "advanced",
    "treatment": "treatment therapy treatmenttype behandeling behandlung therapie traitement",
}

RECORDING_COLUMNS: Aliases = {
    "file": f"{_FILE} | recording opname",
    "recording_id": f"{_RECORDING} | recording utterance",
    "speaker_id": _SPEAKER,
    "text_id": f"{_TEXT_ID} | passage",
    "visit": _VISIT,
    "days_since_treatment": _DAYS,
    "task": "task",
    "recording_age": "recordingage ageatrecording ageatvisit",
    "channel": "channel kanaal kanal",
    "start_s": "starts",
    "end_s": "ends",
}

# An `opname` or `Aufnahme` is a recording or an admission, so its date has no better claim than a plain one.
VISIT_COLUMNS: Aliases = {
    "speaker_id": _SPEAKER,
    "visit": _VISIT,
    "visit_date": """visitdate dateofvisit datevisit recordingdate dateofrecording sessiondate assessmentdate
        bezoekdatum meetdatum untersuchungsdatum datedevisite
        datedelavisite datedenregistrement datumbezoek
        datummeting | date datum opnamedatum datumopname aufnahmedatum datumderaufnahme""",
    "days_since_treatment": _DAYS,
    "age": _AGE,
}

TEXT_COLUMNS: Aliases = {
    "text_id": f"{_TEXT_ID} | id | name",
    "language": "language lang languagecode taal sprache langue",
    "text": "text tekst texte transcript transcription | prompt passage sentence words",
    "task": "task",
}

RATING_COLUMNS: Aliases = {
    "recording_id": f"{_RECORDING} | recording utterance",
    "file": _FILE,
    "rater": """rater raterid listener listenerid judge evaluator beoordelaar luisteraar horer hoerer bewerter
        beurteiler auditeur juge evaluateur observer assessor""",
    "scale": "scale measure dimension schaal",
    "value": "value rating score waarde",
}

SEGMENT_COLUMNS: Aliases = {
    "recording_id": RATING_COLUMNS["recording_id"],
    "file": _FILE,
    "tier": "tier tiername layer",
    "start_s": "starts start starttime starttimes begin begintime onset onsets tmin xmin | times time",
    "end_s": "ends end endtime endtimes stop offset offsets tmax xmax",
    "label": "label text annotation mark | word phone",
    "source": "source",
}

# `Sex (M/F)` is sex, but `Age (months)` is not age in years.
_CHANGES_THE_MEANING = re.compile(
    r"[(\[](in )?(mo|months?|mths?|maanden|mnd|monaten?|mois|weeks?|wks?|weken|wochen|semaines|"
    r"days?|dagen|tagen?|jours|ms|min|choice=.*|decades?|"
    r"(group|categor|class|band|range|code)\w*)\.?[)\]]",
    re.IGNORECASE,
)


def plain(text: str) -> str:
    """Lower-case words without accents or punctuation, so that spellings can be compared."""
    letters = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    return " ".join(re.findall(r"[^\W_]+", letters.casefold()))


def snake_case(header: str) -> str:
    name = plain(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", header).replace("%", " percent ")).replace(" ", "_")
    return name if name[:1].isalpha() else f"column_{name}".rstrip("_")


def names_an_id(header: str) -> bool:
    return snake_case(header).rpartition("_")[2] == "id"


def without_remark(header: str) -> str:
    """A header without what follows in brackets, and without a legend."""
    return re.sub(r"[(\[].*|\s\w+ ?=.*", "", header).strip() or header


def legend_in(header: str) -> dict[str, str]:
    """Each code's label in a header such as `Sex (1=m; 2=f)`, `Sex (m=1, f=2)` or `T (1 low, 2 high)`."""
    remark = header.removeprefix(without_remark(header)).strip(" ()[]")
    remark = re.sub(r"^\d+ ?[-–] ?\d+[,;] ?", "", remark)  # A scale's range.
    if not re.match(r"-?\d", remark) and (pairs := re.findall(r"([^=,;/|]+?) ?= ?(-?\d+)\b", remark)):
        return {code: label.strip() for label, code in pairs}
    parts = re.split(r"(?:^|[,;/| ]+)(-?\d+) ?[=:] ?", remark)
    if len(parts) == 1 and len(parts := re.split(r"(?:^|[,;|] ?)(\d+) ?[- ] ?(?=\D)", remark)) < 5:
        return {}
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def candidates(headers: Iterable[str], column: str, aliases: Aliases) -> list[list[str]]:
    """The headers that may stand for a column, in groups of equal claim, the best first."""
    every_name = _every_name(tuple(aliases.values()))
    spelt = {
        header: next((each for each in _spellings(header) if each in every_name), "") for header in headers
    }
    ranks = [[column.replace("_", "")], *map(str.split, aliases[column].split("|"))]
    # The column's own name comes first, unless it is listed as a weak one.
    ranks = ranks if ranks[0][0] in ranks[1] else ranks[1:]
    return [group for names in ranks if (group := [header for header in spelt if spelt[header] in names])]


def recognise(headers: Iterable[str], aliases: Aliases) -> dict[str, str]:
    """The likeliest header for each of afdb's columns, by the headers alone."""
    every_name = _every_name(tuple(aliases.values()))
    free = [header for header in headers if not every_name.isdisjoint(_spellings(header))]
    found: dict[str, str] = {}
    for column in aliases:
        if free and (groups := candidates(free, column, aliases)):
            free.remove(found.setdefault(column, groups[0][0]))
    return found


@cache
def _every_name(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(" ".join(names).split())


@lru_cache(maxsize=8192)
def _spellings(header: str) -> tuple[str, ...]:
    if len(header) > 200:
        return ()
    whole = plain(header).replace(" ", "")
    if _CHANGES_THE_MEANING.search(header):
        return (whole,)
    return whole, plain(without_remark(header)).replace(" ", "")
