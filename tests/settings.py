"""The product's settings, with a scratch home so that no test touches a developer's own lab."""

import atexit
import os
import shutil
import tempfile

os.environ["PACEGATE_HOME"] = tempfile.mkdtemp(prefix="pacegate-tests-")
atexit.register(shutil.rmtree, os.environ["PACEGATE_HOME"], ignore_errors=True)

from lab.settings import *  # noqa: E402, F403
