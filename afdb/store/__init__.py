"""The corpus folder: Parquet files, manifests, commits and the DuckDB connection."""
