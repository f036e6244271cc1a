"""The virtual app: real APKs on the outside, and a seeded model of an app inside."""
