from tests.clock import *
from tests.scheduler.outbox.conftest import *
