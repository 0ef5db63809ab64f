"""The analysis's options, its systems, and the measures that each needs."""

from dataclasses import dataclass
from typing import Annotated, Literal

from afdb.analyses.interface import Common
from afdb.articulation.pretrained import DEFAULT_ENCODER
from afdb.errors import AfdbError, did_you_mean
from afdb.measures.kinds import COMPARE, FEATURES, TRACKS, VOICES, Kind

SUBSYSTEMS = ("mlpp", "prosody", "voice", "articulation")
BASELINES = ("svm", "forest", "duration")
NETWORKS = ("naive_bayes", "noisy_majority", "learnt_network")
JOINT = ("joint", "joint_posterior")
SYSTEMS = (*SUBSYSTEMS, *BASELINES, *NETWORKS, *JOINT, "best")
# The classifier whose decisions the joint systems smooth.
JOINT_BASE = "joint_base"

MOST_FOLDS = 20


@dataclass(frozen=True, kw_only=True)
class Parameters(Common):
    scale: Annotated[str | None, "The rating scale that gives the labels."] = None
    threshold: Annotated[float | None, "A recording rated at or under this is not intelligible."] = None
    consensus: Annotated[
        Literal["median", "ewe"], "How raters are combined: their median, or evaluator-weighted mean."
    ] = "median"
    label: Annotated[Literal["role"] | None, "Tell patients from controls instead of using ratings."] = None
    systems: Annotated[tuple[str, ...], f"Run only some of: {', '.join(SYSTEMS)}."] = ()
    unit: Annotated[
        Literal["recording", "sentence"], "Score whole recordings, or each sentence by the word tier."
    ] = "recording"
    folds: Annotated[int, "The number of speaker-disjoint folds."] = 5
    split: Annotated[str | None, "A column that holds train, dev or test, to use instead of folds."] = None
    fuse: Annotated[tuple[str, ...], "The subsystems that the networks fuse."] = SUBSYSTEMS[:3]
    visit: Annotated[str | None, "The patients' visit, if there are several. Controls serve every visit."] = (
        None
    )
    pool_visits: Annotated[bool, "Use the recordings of all visits together."] = False
    adjust: Annotated[tuple[str, ...], "Covariates to remove from the features, such as age,sex."] = ()
    input: Annotated[Literal["measures", "neural"], "With neural, `best` also uses a pretrained encoder."] = (
        "measures"
    )
    encoder: Annotated[
        str | None,
        f"For --input neural: a model's name on huggingface.co, or its folder. By default {DEFAULT_ENCODER}.",
    ] = None
    model: Annotated[
        str | None, "Score recordings with a stored `best`: a run's number, or its table `model` as a file."
    ] = None


def check(parameters: Parameters) -> None:
    """Refuse options that contradict each other."""
    given = [name for name in ("label", "threshold", "model") if getattr(parameters, name) is not None]
    if len(given) != 1 or (parameters.threshold is not None and parameters.scale is None):
        raise AfdbError(
            "Say what to learn from, with --scale S --threshold X or with --label role; "
            "or, to score recordings with a stored model, give --model alone."
        )
    if parameters.model is not None:
        for name in ("systems", "split", "adjust", "scale"):
            if getattr(parameters, name):
                raise AfdbError(f"--{name} does not apply to --model, which only scores with a stored `best`")
    if not 3 <= parameters.folds <= MOST_FOLDS:
        raise AfdbError(f"--folds {parameters.folds}: give a number from 3 to {MOST_FOLDS}")
    if parameters.visit is not None and parameters.pool_visits:
        raise AfdbError("Give --visit or --pool-visits, not both")
    if len(voters(parameters)) < 2:
        raise AfdbError(f"--fuse needs two or more of: {', '.join(SUBSYSTEMS)}")
    if "best" not in chosen_systems(parameters) and parameters.input == "neural":
        raise AfdbError("Only `best` uses --input neural: add it to --systems")
    if parameters.encoder and parameters.input != "neural" and parameters.model is None:
        raise AfdbError("--encoder needs --input neural")


def chosen_systems(parameters: Parameters) -> list[str]:
    return _known(parameters.systems, SYSTEMS, "--systems") or list(SYSTEMS)


def voters(parameters: Parameters) -> list[str]:
    return _known(parameters.fuse, SUBSYSTEMS, "--fuse")


def parts_of(system: str, parameters: Parameters) -> list[str]:
    """The classifiers whose decisions a system builds on; for a plain one, itself."""
    return voters(parameters) if system in NETWORKS else [JOINT_BASE] if system in JOINT else [system]


def kinds_of(classifier: str, parameters: Parameters, with_compare: bool) -> list[Kind]:
    """The measures that a classifier needs beside `FEATURES`, which all do."""
    compare = [COMPARE.per(parameters.unit)] if with_compare else []
    needs = {
        "prosody": [*TRACKS],
        "voice": [*TRACKS],
        "svm": compare,
        "forest": compare,
        JOINT_BASE: [*TRACKS, VOICES.per(parameters.unit), *compare],
    }
    return needs.get(classifier, [])


def all_kinds(parameters: Parameters, with_compare: bool) -> list[Kind]:
    parts = [part for system in chosen_systems(parameters) for part in parts_of(system, parameters)]
    kinds = [kind for part in parts for kind in kinds_of(part, parameters, with_compare)]
    return list(dict.fromkeys([FEATURES.per(parameters.unit), *kinds]))


def _known(names: tuple[str, ...], known: tuple[str, ...], option: str) -> list[str]:
    wanted = [name.lower().replace("-", "_") for name in names if name]
    for name in wanted:
        if name not in known:
            raise AfdbError(f"{option} {name}: choose from {', '.join(known)}.{did_you_mean(name, known)}")
    return [name for name in known if name in wanted]
