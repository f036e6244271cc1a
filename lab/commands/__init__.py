"""One file per command. Each offers `command`, a function, or `group`, a Typer of subcommands.

Heavy imports wait inside the functions, so that `--help` is quick.
"""
