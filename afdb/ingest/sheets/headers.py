"""The headers that clinics use for afdb's columns, best first, in English, Dutch and German."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache

Aliases = Mapping[str, str]

_SPEAKER = """speakerid speaker patientid participantid subjectid studyid patid pid patientcode
    participantcode speakercode subjectcode patientnumber patientno patientnr participantnumber subjectnumber
    studynumber patientnummer studienummer proefpersoon spreker sprecher probandenid recordid patient
    participant subject spkid spk id code"""
_FILE = """file filename filepath audiofile audiofilename audiopath wavfile soundfile recordingfile path audio
    wav bestand bestandsnaam datei dateiname"""
_RECORDING = "recordingid utteranceid uttid recid"
_TEXT_ID = "textid passageid promptid sentenceid"

# Whichever of these a sheet has are read together: `cT` and `pT` are not one column.
STAGE_COLUMNS: Aliases = {
    "t_stage": """tstage t tcategory tclassification tclass tstadium tklasse tclassificatie tumourtstage
        tumortstage stagetcategory""",
    "clinical_t": "clinicalt ct ctstage ctcategory clinicaltstage tstageclinical ctstadium",
    "pathological_t": """pathologicalt pt ptstage ptcategory pathologicaltstage pathologictstage
        tstagepathological tstagepathologic ptstadium""",
    "tnm": "tnm tnmstage tnmclassification tnmstadium tnmclassificatie tnmstaging",
    "clinical_tnm": "ctnm clinicaltnm",
    "pathological_tnm": "ptnm pathologicaltnm",
    "n_stage": "nstage n ncategory nstadium nclassification pn pnstage cn cnstage",
    "m_stage": "mstage m mcategory mstadium mclassification pm cmstage",
    "overall_stage": """overallstage stagegroup ajccstage uiccstage stage tumourstage tumorstage clinicalstage
        cancerstage stadium tumorstadium""",
}

SPEAKER_COLUMNS: Aliases = {
    "speaker_id": _SPEAKER,
    "role": "role group groep gruppe rol studygroup patientcontrol casecontrol cohort condition status type",
    "sex": "sex gender geslacht geschlecht sekse sexe sexatbirth",
    "age": """age ageyears ageinyears ageyrs ageyr agey ageatrecording leeftijd leeftijdjaren leeftijdjaar
        alter alterjahre ageatinclusion ageatbaseline ageatenrolment ageatenrollment""",
    "location": """location tumourlocation tumorlocation localisation localization tumourlocalisation
        tumorlocalization locatie lokalisatie tumorlocatie tumorlokalisatie lokalisation tumorlokalisation""",
    "site": """subsite tumoursubsite tumorsubsite tumoursite tumorsite primarysite primarytumoursite
        primarytumorsite sublocation sublocatie sublokalisatie site""",
    "topography": "topography icdo icdo3 icdocode icdo3code icdotopography icdosite icd10 icd10code icd",
    **STAGE_COLUMNS,
    "tnm_edition": "tnmedition tnmversion ajccedition uiccedition edition",
    "advanced": "advanced",
    "treatment": "treatment therapy treatmenttype behandeling behandlung therapie",
}

RECORDING_COLUMNS: Aliases = {
    "file": f"{_FILE} recording opname",
    "recording_id": f"{_RECORDING} recording utterance",
    "speaker_id": _SPEAKER,
    "text_id": f"{_TEXT_ID} passage",
    "visit": "visit timepoint visitname occasion meetmoment bezoek redcapeventname eventname session",
    "days_since_treatment": "dayssincetreatment daysaftertreatment daysposttreatment dagennabehandeling",
    "channel": "channel kanaal kanal",
    "start_s": "starts",
    "end_s": "ends",
}

TEXT_COLUMNS: Aliases = {
    "text_id": f"{_TEXT_ID} id name",
    "language": "language lang languagecode taal sprache",
    "text": "text tekst transcript transcription prompt passage sentence words",
}

RATING_COLUMNS: Aliases = {
    "recording_id": f"{_RECORDING} recording utterance",
    "file": _FILE,
    "rater": "rater raterid listener listenerid judge evaluator beoordelaar luisteraar",
    "scale": "scale measure dimension schaal",
    "value": "value rating score waarde",
}

SEGMENT_COLUMNS: Aliases = {
    "recording_id": RATING_COLUMNS["recording_id"],
    "file": _FILE,
    "tier": "tier tiername layer",
    "start_s": "starts start starttime starttimes begin begintime onset onsets tmin xmin times time",
    "end_s": "ends end endtime endtimes stop offset offsets tmax xmax",
    "label": "label text annotation mark word phone",
    "source": "source",
}


def plain(text: str) -> str:
    """Lower-case words without accents or punctuation, so that spellings can be compared."""
    letters = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    return " ".join(re.findall(r"[^\W_]+", letters.casefold()))


def snake_case(header: str) -> str:
    name = plain(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", header).replace("%", " percent ")).replace(" ", "_")
    return name if name[:1].isalpha() else f"column_{name}".rstrip("_")


def names_an_id(header: str) -> bool:
    return snake_case(header).rpartition("_")[2] == "id"


def recognise(headers: Iterable[str], aliases: Aliases) -> dict[str, str]:
    """The header that stands for each of afdb's columns, where there is one."""
    every_name = set(" ".join(aliases.values()).split())
    spelt: dict[str, str] = {}
    for header in headers:
        spelt.setdefault(next((each for each in _spellings(header) if each in every_name), ""), header)
    found: dict[str, str] = {}
    for column, names in aliases.items():
        for name in names.split():
            if name in spelt and spelt[name] not in found.values():
                found[column] = spelt[name]
                break
    return found


@lru_cache(maxsize=4096)
def _spellings(header: str) -> tuple[str, ...]:
    if len(header) > 200:
        return ()
    whole = plain(header).replace(" ", "")
    # `Sex (M/F)` is sex, but `Age (months)` is not age in years.
    if re.search(r"\((months?|maanden|weeks?|days?|ms|min|choice=.*)\)", header, re.IGNORECASE):
        return (whole,)
    return whole, plain(re.sub(r"[(\[].*", "", header)).replace(" ", "")
