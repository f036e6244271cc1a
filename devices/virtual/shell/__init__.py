"""The part of mksh, Android's shell, that a virtual phone understands.

It has quotes, lists, pipes, groups, redirects, variables, `$(...)`, `$((...))`, globs, `if`, `for`,
`while`, scripts and background jobs, and the tests compare these with mksh itself. It has no
functions, `case`, here-documents, backquotes or prompt.
"""
