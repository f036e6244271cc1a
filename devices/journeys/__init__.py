"""Reads and runs Maestro flows. It reaches a phone only through `driver.FlowDriver`."""
