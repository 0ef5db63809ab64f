"""Putting users' text into SQL, and keeping users' SQL to reading."""

import json
import re
import threading
from collections.abc import Iterator
from functools import cache
from typing import Any

import duckdb

from afdb.errors import AfdbError

MAX_SQL_CHARACTERS = 1_000_000

# DuckDB calls a statement a SELECT even when its WITH clause deletes or copies.
_READING_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
# Other table functions open files, run SQL given as text, or turn on logs.
_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "json_each", "duckdb_columns", "duckdb_views"}

_CONNECTING = threading.Lock()


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def qualified(name: str) -> str:
    """The identifier of a table such as `speakers` or `run_3.summary`."""
    return ".".join(identifier(part) for part in name.split("."))


def words_in(query: str) -> set[str]:
    """Every word of a query in lower case: more than the tables that it names, and never fewer."""
    return set(re.findall(r"\w+", query.lower()))


def checked_select(query: str) -> str:
    """A user's query, once it is known to be one SELECT that only reads."""
    if len(query) > MAX_SQL_CHARACTERS:
        raise AfdbError(f"The SQL is longer than {MAX_SQL_CHARACTERS:,} characters")
    try:
        with empty_cursor() as cursor:
            statements = cursor.extract_statements(query.encode(errors="replace").decode())
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise AfdbError("Only one SELECT statement is allowed: SQL cannot change or write anything")
        for node in _nodes(query):
            _check_node(node)
    except (duckdb.Error, RecursionError, UnicodeError) as error:
        raise AfdbError(f"In the SQL: {error}") from error
    return query


def checked_condition(where: str | None) -> str:
    """A user's filter as an SQL expression that can stand inside another query."""
    if where is None or not where.strip():
        return "true"
    checked_select(f"SELECT * WHERE {where}")
    # The line break ends a trailing comment. Parsing both forms refuses stray brackets and clauses.
    condition = f"({where}\n)"
    checked_select(f"SELECT * WHERE {condition}")
    return condition


def tables_read_by(query: str) -> set[str]:
    """The names that stand as tables in a SELECT, in lower case: `measures`, or `deviation.speakers`."""
    return {
        f"{node['schema_name']}.{node['table_name']}".lower()
        .removeprefix("main")
        .removeprefix("memory")
        .lstrip(".")
        for node in _nodes(query)
        if node.get("type") == "BASE_TABLE"
    }


def empty_cursor() -> duckdb.DuckDBPyConnection:
    """A connection without tables, of this thread's own."""
    with _CONNECTING:
        return _empty_database().cursor()


@cache
def _empty_database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1, "enable_external_access": False})


def _nodes(query: str) -> Iterator[dict[str, Any]]:
    """Every node of a query's syntax tree."""
    with empty_cursor() as cursor:
        [(tree,)] = cursor.sql(f"SELECT json_serialize_sql({literal(query)})").fetchall()
    pending = [json.loads(tree)]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            yield node
            pending.extend(node.values())
        elif isinstance(node, list):
            pending.extend(node)


def _check_node(node: dict[str, Any]) -> None:
    kind = str(node.get("type"))
    if node.get("error") is True or (kind.endswith("_NODE") and kind not in _READING_NODES):
        raise AfdbError("Only a plain SELECT is allowed: SQL cannot change or write anything")
    if (
        kind == "TABLE_FUNCTION"
        and (name := node["function"]["function_name"]).lower() not in _TABLE_FUNCTIONS
    ):
        raise AfdbError(f"{name}() is not allowed: SQL can read the corpus's tables only")
