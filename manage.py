#!/usr/bin/env python
"""Django's own commands, for developers. Users run `pacegate`."""

import os

from django.core.management import execute_from_command_line

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "lab.settings"
    execute_from_command_line()
