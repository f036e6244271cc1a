"""The demo: a throwaway lab of virtual phones, and commits that go through it as CI's would."""
