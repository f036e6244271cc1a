"""The suite, `pacegate.toml`, and the checks on the builds that it is run on."""
