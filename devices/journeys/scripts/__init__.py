"""The `${…}` of a flow: a small part of JavaScript, with no loops, functions, files or network."""
