"""`query`."""

from typing import Annotated, Any, Literal

import polars as pl
import typer

import afdb
from afdb.cli.options import CorpusPath, Plot, Task, Where
from afdb.cli.output import Format, Output, emit
from afdb.errors import AfdbError
from afdb.patterns.search import Search
from afdb.progress import log
from afdb.store.library import named_queries


def query(
    corpus: CorpusPath,
    pattern: Annotated[
        str | None, typer.Argument(metavar="[PATTERN|NAME]", help="Leave it out to list the named patterns.")
    ] = None,
    where: Where = None,
    task: Task = None,
    count: Annotated[
        bool, typer.Option("--count", help="Count for each speaker, instead of listing.")
    ] = False,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Count for each value of this column. Repeatable."),
    ] = None,
    pool_visits: Annotated[
        bool, typer.Option("--pool-visits", help="Add up a speaker's visits, instead of keeping them apart.")
    ] = False,
    measures: Annotated[
        bool, typer.Option("--measures", help="Add the mean, peak and duration of each step.")
    ] = False,
    aligned: Annotated[
        bool, typer.Option("--aligned", help="Read every speaker at the same places, matched or not.")
    ] = False,
    places: Annotated[
        Literal["controls", "text"] | None,
        typer.Option(help="Where aligned places come from. Implies --aligned.  [default: controls]"),
    ] = None,
    verdicts: Annotated[
        Literal["accepted", "not-rejected"] | None,
        typer.Option(help="Keep only these matches, by the verdicts given in afdb serve."),
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Print the SQL, instead of running it.")] = False,
    plot: Plot = None,
    format: Format = "table",
    output: Output = None,
) -> None:
    """Find a pattern of articulatory features.

    \b
    <+vowel,-stop>      a step: tests that hold together for 20 ms or more
    A-B                 step B follows step A
    A-0..80ms-B         with a gap between them
    (A|B)               either
    A-B-@C              anchor the match at C, instead of the second step
    <nasal>0.3>         another threshold than 0.5
    <+stop,30..120ms>   bounds on the duration
    <word="kat">        a tier's label; also != and, with a regular expression, ~ and !~

    \b
    Features:
      silence approximant fricative nasal plosive vowel
      alveolar high labial low mid velar      unvoiced voiced
      back central front      round unround      dynamic static
      or any column of frames, such as frontback_nil

    \b
    Examples:
      afdb query study "<+vowel,-plosive>-<-vowel,+plosive>" --count --by role
      afdb query study vowel-velar --where "age > 40" --plot velars.png
      afdb query study vowel-plosive --aligned -o places.csv
    """
    opened = afdb.open(corpus)
    if pattern is None:
        named = [(name, each.text, each.description) for name, each in named_queries("pattern").items()]
        return emit(pl.DataFrame(named, ["name", "pattern", "description"], orient="row"), format, output)
    count = count or bool(by)
    if count and measures:
        raise AfdbError("--measures describes single matches, so it does not go with --count or --by")
    if explain:
        if aligned or places or plot or output:
            raise AfdbError("--explain only prints SQL, so it does not go with --aligned, --plot or --output")
        sql = opened.explain(
            pattern,
            where=where,
            task=task,
            count=count,
            by=by,
            measures=measures,
            verdicts=verdicts,
            pool_visits=pool_visits,
        )
        return typer.echo(sql)
    options: dict[str, Any] = {
        "where": where,
        "task": task,
        "verdicts": verdicts,
        "aligned": aligned,
        "places": places,
    }
    if plot:
        from afdb.cli.plot import write_figure

        write_figure(lambda: opened.plot_matches(pattern, by=by, pool_visits=pool_visits, **options), plot)
    rows = (
        opened.count(pattern, by=by, pool_visits=pool_visits, **options)
        if count
        else opened.query(pattern, measures=measures, **options)
    )
    if not (rows["matches"].sum() if count else rows.height):
        log.info(opened.store.read(Search(pattern, where, task).why_nothing))
    return emit(rows, format, output)
