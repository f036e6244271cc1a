"""One file per verb. Each offers `command`, a function, or `group`, a Typer of sub-verbs.

Heavy imports wait inside the functions, so that `--help` is quick.
"""
