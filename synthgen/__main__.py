"""Lets `python -m synthgen` start the command."""

from synthgen.cli import main

if __name__ == "__main__":
    main(prog_name="synthgen")
