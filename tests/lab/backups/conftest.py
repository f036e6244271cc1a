from tests.clock import *
from tests.server import *
