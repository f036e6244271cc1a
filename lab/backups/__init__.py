"""One archive of a whole lab: its database, its stored files and its secret key."""
