"""The phone's side of the adb protocol."""
