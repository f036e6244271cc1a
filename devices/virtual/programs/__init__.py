"""The programs on a virtual phone. Each refuses the options that it does not know."""
