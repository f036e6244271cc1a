"""Speaks to one phone, through adb."""
