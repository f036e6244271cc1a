from tests.clock import *
