"""A pipeline's side: the HTTP client, and what git and the CI service say of a build."""
