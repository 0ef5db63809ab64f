"""Tumour sites and locations in English, Latin, Dutch, German and French, and ICD-O codes."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from afdb.ingest.sheets.headers import plain


class Place(NamedTuple):
    """`spans_sites` if a cell names several sites of one location."""

    location: str
    site: str | None
    spans_sites: bool = False


_LOCATIONS = {
    "oral": """oral cavity, mouth, cavum oris, cavitas oris, oc, mondholte, oraal, mundhohle,
        cavite buccale, cavite orale, bouche, mond""",
    "oropharynx": "oropharyngeal, oro pharynx, mesopharynx, orofarynx, orofaryngeaal, mundrachen",
    "hypopharynx": "hypopharyngeal, hypo pharynx, laryngopharynx, hypofarynx",
    "nasopharynx": "nasopharyngeal, naso pharynx, epipharynx, nasofarynx, rhinopharynx, cavum",
    "larynx": "laryngeal, strottenhoofd, kehlkopf",
    "salivary gland": "salivary, major salivary gland, speekselklier, speicheldruse, glande salivaire",
    "sinonasal": "nasal cavity and paranasal sinuses",
}

_SITES = {
    "oral": {
        "mobile tongue": """tongue mobile part, tongue mobile, oral tongue, anterior tongue, lateral tongue,
            tongue border, border of tongue, tongue tip, anterior two thirds of tongue, anterior 2 3 of
            tongue, corpus linguae, mobiele tong, tongrand, zungenrand, tongue edge, tongue margin, lateral
            border of tongue, ventral tongue, langue mobile, bord de langue, bord lateral de langue, pointe de
            langue""",
        "floor of mouth": """floor, mouth floor, fom, mondbodem, mundboden, plancher, plancher buccal,
            plancher de bouche""",
        "gum": "gums, gingiva, alveolar ridge, alveolar process, processus alveolaris, tandvlees, gencive",
        "hard palate": """palatum durum, harde gehemelte, hard gehemelte, harter gaumen, hartgaumen,
            palais dur""",
        "buccal mucosa": "buccal, cheek, cheek mucosa, wang, wangslijmvlies, wange, joue, muqueuse jugale",
        "vestibule of mouth": "oral vestibule",
        "retromolar trigone": "retromolar, retromolar area, trigonum retromolare, rmt, trigone retromolaire",
        "lip": "lips, upper lip, lower lip, lippe, levre",
    },
    "oropharynx": {
        "base of tongue": """tongue base, tongue basis, basis of tongue, tongue root, root of tongue, bot,
            basis linguae, radix linguae, lingual tonsil, tongbasis, tong basis, zungengrund, zunge grund,
            zungenbasis, base de langue, amygdale linguale""",
        "tonsil": """tonsils, tonsilla, tonsilla palatina, palatine tonsil, tonsillar, tonsillar fossa,
            tonsillar pillar, tonsille, tonsillen, tonsilnis, gaumenmandel, amygdale, amygdales,
            amygdale palatine, loge amygdalienne""",
        "soft palate": """palatum molle, velum, uvula, zachte gehemelte, zacht gehemelte, weke gehemelte,
            weicher gaumen, weichgaumen, gaumensegel, voile, voile du palais, palais mou, luette""",
        "vallecula": "valleculae, vallecule",
        "oropharyngeal wall": "posterior oropharyngeal wall, lateral oropharyngeal wall",
    },
    "hypopharynx": {
        "pyriform sinus": """piriform sinus, sinus piriformis, sinus pyriformis, pyriform fossa,
            sinus piriforme""",
        "postcricoid": "postcricoid region, post cricoid",
        "hypopharyngeal wall": "posterior hypopharyngeal wall",
    },
    "larynx": {
        "glottis": """glottic, glottisch, vocal fold, vocal folds, vocal cord, vocal cords, stemband,
            stimmlippe, stimmband, glotte, corde vocale""",
        "supraglottis": "supraglottic, supraglottisch, supra glottis, supra glottic, supraglottique",
        "subglottis": "subglottic, subglottisch, sub glottis, sub glottic, sous glotte, sous glottique",
    },
    "salivary gland": {"parotid gland": "parotid, parotis, parotide", "submandibular gland": "submandibular"},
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
    **dict.fromkeys(("tongue", "tong", "zunge", "lingua", "langue"), ("mobile tongue", "base of tongue")),
    **dict.fromkeys(("palate", "palatum", "gehemelte", "gaumen", "palais"), ("hard palate", "soft palate")),
}

_FILLERS = re.compile(
    r"""the|of|and|with|in|de|du|des|la|le|d|en|van|und|der|et|cavity|region|side|sided
    |left|right|l|r|lt|rt|li|re|links|rechts|linker?|rechter?|gauche|droite?|g
    |bilateral|bilat|beiderzijds|beidseits|bds|midline
    |carcinoma|carcinoom|karzinom|carcinome|cancer|ca|tumou?r|tumeur|scc|pcc|squamous|cell|primary|nos
    |p16|hpv|pos|neg|positive|negative""",
    re.VERBOSE,
)
_CARCINOMA = re.compile(r"(?<=\w)(carcinoma|carcinoom|karzinom|tumou?r|kanker|krebs)\b")
# Even in brackets, these say that the tumour is not where the other words put it.
_ELSEWHERE = re.compile(r"\b(skin|huid|haut|peau|cutan\w*|not|niet|nicht|pas)\b(?! otherwise)", re.IGNORECASE)
_CODE = re.compile(r"\bc ?(\d\d)(?:[.,]?(\d))?(?!\d|[.,]\d)( ?[-/] ?\d)?", re.IGNORECASE)


def _words(name: str) -> frozenset[str]:
    return frozenset(word for word in _CARCINOMA.sub("", plain(name)).split() if not _FILLERS.fullmatch(word))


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
    for name in map(_words, [place.site or place.location, *names.split(",")])
}
_BY_CODE = {code: _BY_NAME[_words(name)] for name, codes in _CODES.items() for code in codes.split()}
_LONGEST_FIRST = sorted(_BY_NAME, key=len, reverse=True)

LOCATIONS = frozenset(_LOCATIONS)
SITES = frozenset(site for sites in _SITES.values() for site in sites)


@lru_cache(maxsize=4096)
def read_place(cell: str, location: str | None = None) -> Place | None:
    """What names or codes say, or None if they leave doubt. `location` settles a name such as `tongue`."""
    if codes := _CODE.findall(cell):
        # A range of codes spans locations.
        places = [
            None if ranged else _BY_CODE.get(f"C{code}.{subcode}") or _BY_CODE.get(f"C{code}")
            for code, subcode, ranged in codes
        ]
        return _common([place for place in places if place]) if all(places) else None
    if "?" in cell or _ELSEWHERE.search(cell):
        return None
    words, places = _words(cell), []
    for name in _LONGEST_FIRST:
        if name <= words:
            places.append(_BY_NAME[name])
            words -= name
    named = [place for place in places if place]
    location = next((place.location for place in named if not place.site), location)
    for word in words & _SHARED.keys():
        named += [place for site in _SHARED[word] if (place := _BY_NAME[_words(site)]).location == location]
        if not named or named[-1].site not in _SHARED[word]:
            return None
    # Other words are a remark if they stand in brackets.
    unknown = (words - _SHARED.keys()) & _words(re.sub(r"[(\[].*?[)\]]", " ", cell))
    return None if unknown else _common(named)


def _common(places: list[Place]) -> Place | None:
    if len({place.location for place in places}) != 1:
        return None
    sites = {place.site for place in places} - {None}
    return Place(places[0].location, sites.pop() if len(sites) == 1 else None, len(sites) > 1)


def names_a_place(cells: Iterable[str | None]) -> bool:
    """Whether any of a column's cells is a site, a location or a code."""
    return any(_CODE.match(cell) or read_place(cell, "oral") for cell in set(cells) if cell)
