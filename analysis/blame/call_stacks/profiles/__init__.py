"""Names the method that made a scenario slower, from a sampled profile of each iteration.

The samples of one iteration are not independent, so the iteration is the unit of every test. A
stack's time belongs to the deepest method of the app's own in it, whatever that calls.
"""
