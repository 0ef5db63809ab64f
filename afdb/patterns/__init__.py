"""The pattern language: syntax tree, parser and compiler to SQL."""
