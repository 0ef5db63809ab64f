"""The named patterns and SQL in `queries/`. Each file starts with comment lines that describe it."""

from dataclasses import dataclass
from importlib.resources import files
from typing import Literal

from afdb.errors import AfdbError, did_you_mean

Kind = Literal["sql", "pattern"]


@dataclass(frozen=True)
class NamedQuery:
    description: str
    text: str


def named_queries(kind: Kind) -> dict[str, NamedQuery]:
    queries = {}
    for file in sorted(files("afdb.queries").iterdir(), key=lambda file: file.name):
        if file.name.endswith(f".{kind}"):
            lines = file.read_text(encoding="utf-8").splitlines()
            queries[file.name.removesuffix(f".{kind}")] = NamedQuery(
                " ".join(line.removeprefix("--").strip() for line in lines if line.startswith("--")),
                "\n".join(line for line in lines if not line.startswith("--")).strip(),
            )
    return queries


def resolve(text_or_name: str, kind: Kind) -> str:
    """The text of a named query, or the argument itself if it is not a name."""
    name = text_or_name.strip().lower()
    if not name.replace("-", "_").isidentifier():
        return text_or_name
    queries = named_queries(kind)
    if query := queries.get(name.replace("_", "-")):
        return query.text
    raise AfdbError(
        f"Nothing is named {name}.{did_you_mean(name, queries)} The names are: {', '.join(queries)}"
    )
