"""From a syntax tree to one DuckDB query."""
