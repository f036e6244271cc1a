"""A flow's scripts: a small part of JavaScript, with no loops, functions, files or network."""
