"""Each phone's health: the evidence, quarantine and return, and what admins decide.

Phones are compared only on work that two of them have done: one timing of one build, with the same
flags, suite, clocks and compilation. That happens when a commit is one job's after and the next
one's before, when pull requests share a base, when a second phone confirms a red, and in A/A
checks.

A lab fault counts against a phone only if another phone then measured the same shard, or if it
failed in several jobs while the rest of its pool was fine. So a job that kills every phone counts
against none. Once a phone is back from quarantine, nothing from before counts against it.
"""
