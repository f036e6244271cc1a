"""What a lab admin watches: `/metrics`, and the log of events.

Every figure is read from the database, so any process on any machine gives the same answer.
"""
