"""Names the call path that made a scenario slower, against the before side or a contract."""
