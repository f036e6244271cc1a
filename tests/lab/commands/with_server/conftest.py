from tests.served import checkout as checkout
from tests.server import *
