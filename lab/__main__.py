"""`python -m lab` is the `pacegate` command."""

from lab.cli import main

main()
