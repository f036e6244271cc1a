"""Reads samples that were measured elsewhere, in every format that Pacegate knows."""
