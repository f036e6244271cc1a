"""Django's settings, from the environment. With none set, everything lives in PACEGATE_HOME."""

from lab.settings.access import *
from lab.settings.api import *
from lab.settings.database import *
from lab.settings.field import *
from lab.settings.logs import *
from lab.settings.metrics import *
from lab.settings.scheduling import *
from lab.settings.site import *
from lab.settings.storage import *
