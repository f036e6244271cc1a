"""The part of mksh, Android's shell, that a virtual phone understands."""
