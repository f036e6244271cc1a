"""The Django project, the `pacegate` command and the demo."""
