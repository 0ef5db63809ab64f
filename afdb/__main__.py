"""`python -m afdb`, the same as `afdb`."""

from afdb.cli.main import main

if __name__ == "__main__":
    main()
