"""What every request passes through. `lab/settings/site.py` gives the order."""
