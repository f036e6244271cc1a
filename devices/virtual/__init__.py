"""Virtual phones and the virtual app, for the demo and the tests.

A phone speaks its side of the adb protocol to a real adb server, so the stock `adb` works against
it. It keeps its files, sysfs values, properties, services, settings, packages, firewall and
processes, and refuses unknown commands, forbidden writes and the installs that Android refuses. It
sets `ro.hardware.virtual_device`, by which results are labelled. Its commands follow Android's
source and published output, and none has been compared with a real phone.

Nothing really sleeps: `sleep`, installs and app work move the phone's own clock, and heat, charge
and background scripts follow it. A phone passes nothing to the host's shell, and the only pushed
file that it runs is an exact copy of the mock server. Screenshots are one colour, and recordings
have no frames.
"""
