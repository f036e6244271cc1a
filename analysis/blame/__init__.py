"""Names the call path that made a scenario slower, against the before side or a contract.

A path's duration in an iteration is the sum of its calls, and an iteration is one observation. Two
one-sided Kolmogorov-Smirnov tests at 5% give each path its colour, and stricter tests of each cause
give the suspects. A trusted build's traces are judged as a before side is. A model or a budget is
absolute: drift is not excused, and a path that it leaves out is not judged, unless it is a new call
that accounts for its caller's growth.
"""
