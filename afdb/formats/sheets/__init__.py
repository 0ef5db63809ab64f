"""CSV, Excel, SPSS, Stata and Parquet files, in and out."""
