"""`pacegate schema`: the suite's JSON schema, for editors."""

from lab.cli.terminal import print_json


def command() -> None:
    """Print the JSON schema of pacegate.toml."""
    from devices.suite.schema import Suite

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print_json(dialect | Suite.model_json_schema())
