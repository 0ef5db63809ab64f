"""The options that several analyses share."""

from dataclasses import dataclass, fields
from typing import Annotated

from afdb.analyses.interface import Common
from afdb.articulation.pretrained import DEFAULT_ENCODER
from afdb.cohort.selection import Selection


@dataclass(frozen=True, kw_only=True)
class ReadingParameters(Common):
    text: Annotated[str | None, "The text_id to analyse, if several texts were read."] = None
    adjust: Annotated[tuple[str, ...], "Covariates to adjust for, such as age,sex,speaking_rate."] = ()
    scale: Annotated[str | None, "A rating scale or other outcome to correlate the scores with."] = None

    @property
    def selection(self) -> Selection:
        names = {field.name for field in fields(Selection)}
        return Selection(**{name: value for name, value in vars(self).items() if name in names})


@dataclass(frozen=True, kw_only=True)
class VisitParameters(ReadingParameters):
    visit: Annotated[str | None, "The patients' visit, if there are several. Controls serve every visit."] = (
        None
    )


@dataclass(frozen=True, kw_only=True)
class CohortParameters(VisitParameters):
    by: Annotated[str, "The column that holds the two groups."] = "role"
    groups: Annotated[
        tuple[str, ...], "Two values of --by. The first stands for the patients, the second for the controls."
    ] = ()


@dataclass(frozen=True, kw_only=True)
class TrackParameters:
    features: Annotated[
        tuple[str, ...], "Use only these features or groups, such as manner,place_velar."
    ] = ()
    encoder: Annotated[str, "For --input neural: a model's name on huggingface.co, or its folder."] = (
        DEFAULT_ENCODER
    )
