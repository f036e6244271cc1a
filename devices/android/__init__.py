"""Speaks to one phone, through adb.

The commands and parsers were read against source, mostly Android 14's: adb's states, shell and file
protocols; `su` in Magisk and AOSP; toybox, logcat and init; the SELinux policy for the shell user;
the framework's `am`, install sessions, ANR lines, do not disturb and `dumpsys` services; ART's
dexopt; netd and iptables' owner match; Termux; Perfetto's command line; and androidx's benchmark
library. Clock tables, thermal and power services and the charge limit's files come from LineageOS's
Pixel trees, from which stock Android may differ. docs/phones.md lists what was not checked.
"""
