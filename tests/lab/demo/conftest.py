from tests.server import *
