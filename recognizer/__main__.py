"""Lets `torchrun -m recognizer` start the command."""

from recognizer.cli import main

if __name__ == "__main__":
    main(prog_name="recognizer")
