"""Tumour sites and locations: their names in English, Latin, Dutch and German, and their ICD-O codes."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from afdb.ingest.sheets.headers import plain


class Place(NamedTuple):
    location: str | None
    site: str | None


_LOCATIONS = {
    "oral": "oral cavity, mouth, cavum oris, cavitas oris, oc, mondholte, oraal, mundhohle",
    "oropharynx": "oropharyngeal, oro pharynx, mesopharynx, orofarynx, orofaryngeaal",
    "hypopharynx": "hypopharyngeal, laryngopharynx, hypofarynx",
    "nasopharynx": "nasopharyngeal, epipharynx, nasofarynx",
    "larynx": "laryngeal, strottenhoofd, kehlkopf",
    "salivary gland": "salivary, major salivary gland, speekselklier",
    "sinonasal": "nasal cavity and paranasal sinuses",
}

_SITES = {
    "oral": {
        "mobile tongue": """tongue mobile part, tongue mobile, oral tongue, anterior tongue, lateral tongue,
            tongue border, border of tongue, tongue tip, anterior two thirds of tongue,
            anterior 2 3 of tongue, corpus linguae, mobiele tong, tongrand, zungenrand""",
        "floor of mouth": "floor, mouth floor, fom, mondbodem, mundboden",
        "gum": "gums, gingiva, alveolar ridge, alveolar process, processus alveolaris, tandvlees",
        "hard palate": "palatum durum, harde gehemelte, hard gehemelte, harter gaumen",
        "buccal mucosa": "buccal, cheek, cheek mucosa, wang, wangslijmvlies",
        "vestibule of mouth": "oral vestibule",
        "retromolar trigone": "retromolar, retromolar area, trigonum retromolare, rmt",
        "lip": "lips, upper lip, lower lip, lippe",
    },
    "oropharynx": {
        "base of tongue": """tongue base, tongue basis, basis of tongue, tongue root, root of tongue, bot,
            basis linguae, radix linguae, lingual tonsil, tongbasis, zungengrund""",
        "tonsil": """tonsils, tonsilla, tonsilla palatina, palatine tonsil, tonsillar, tonsillar fossa,
            tonsillar pillar, tonsille, tonsillen, tonsilnis""",
        "soft palate": """palatum molle, velum, uvula, zachte gehemelte, zacht gehemelte, weke gehemelte,
            weicher gaumen""",
        "vallecula": "valleculae",
        "oropharyngeal wall": "posterior oropharyngeal wall, lateral oropharyngeal wall",
    },
    "hypopharynx": {
        "pyriform sinus": "piriform sinus, sinus piriformis, sinus pyriformis, pyriform fossa",
        "postcricoid": "postcricoid region, post cricoid",
        "hypopharyngeal wall": "posterior hypopharyngeal wall",
    },
    "larynx": {
        "glottis": "glottic, glottisch, vocal fold, vocal folds, vocal cord, vocal cords, stemband",
        "supraglottis": "supraglottic, supraglottisch",
        "subglottis": "subglottic, subglottisch",
    },
    "salivary gland": {"parotid gland": "parotid, parotis", "submandibular gland": "submandibular"},
}

# A code stands for itself and, without a full stop, for its subcodes that are not listed.
# C02 and C05 span two locations, so they have no entry of their own.
_CODES = {
    "lip": "C00",
    "base of tongue": "C01 C02.4",
    "mobile tongue": "C02.0 C02.1 C02.2 C02.3",
    "gum": "C03",
    "floor of mouth": "C04",
    "hard palate": "C05.0",
    "soft palate": "C05.1 C05.2",
    "buccal mucosa": "C06.0",
    "vestibule of mouth": "C06.1",
    "retromolar trigone": "C06.2",
    "oral": "C06",
    "parotid gland": "C07",
    "submandibular gland": "C08.0",
    "salivary gland": "C08",
    "tonsil": "C09",
    "vallecula": "C10.0",
    # TNM counts the front of the epiglottis with the larynx.
    "supraglottis": "C10.1 C32.1",
    "oropharyngeal wall": "C10.2 C10.3",
    "oropharynx": "C10",
    "nasopharynx": "C11",
    "pyriform sinus": "C12",
    "postcricoid": "C13.0",
    "hypopharyngeal wall": "C13.2",
    "hypopharynx": "C13",
    "sinonasal": "C30.0 C31",
    "glottis": "C32.0",
    "subglottis": "C32.2",
    "larynx": "C32",
}

# Names that lie in either of two locations.
_SHARED = {
    **dict.fromkeys(("tongue", "tong", "zunge", "lingua"), ("mobile tongue", "base of tongue")),
    **dict.fromkeys(("palate", "palatum", "gehemelte", "gaumen"), ("hard palate", "soft palate")),
}

_FILLERS = re.compile(r"\b(the|left|right|links|rechts|carcinoma|carcinoom|cancer|tumou?r|scc)\b")
_CODE = re.compile(r"c ?(\d\d)(?:[.,]?(\d))?(?![\d.,])(?!.*\bc ?\d\d)", re.IGNORECASE)

_BY_NAME = {
    name: place
    for place, names in [
        *((Place(location, None), names) for location, names in _LOCATIONS.items()),
        *(
            (Place(location, site), names)
            for location, sites in _SITES.items()
            for site, names in sites.items()
        ),
    ]
    for name in map(plain, [place.site or place.location or "", *names.split(",")])
}
_BY_CODE = {code: _BY_NAME[name] for name, codes in _CODES.items() for code in codes.split()}


def read_place(cell: str, location: str | None = None) -> Place | None:
    """What a name or code says, or None if it is unknown. `location` settles a name such as `tongue`."""
    if code := _CODE.match(cell):
        return _BY_CODE.get(f"C{code[1]}.{code[2]}") or _BY_CODE.get(f"C{code[1]}")
    name = " ".join(_FILLERS.sub("", plain(cell)).split()).removeprefix("of ")
    fitting = [_BY_NAME[site] for site in _SHARED.get(name, ()) if _BY_NAME[site].location == location]
    return fitting[0] if fitting else _BY_NAME.get(name)


def names_a_place(cells: Iterable[str | None]) -> bool:
    """Whether any of a column's cells is a site, a location or a code."""
    return any(_CODE.match(cell) or read_place(cell, "oral") for cell in set(cells) if cell)
