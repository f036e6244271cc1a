"""Commit statuses and pull request comments, in each forge's own terms.

These facts are unconfirmed. Azure DevOps states no limit on a comment or a description, and its Git
API's specification does not cover `connectionData`. Each forge is taken to hide a comment's marker
line, as CommonMark does, and a zero-width space to stop its mentions and links. In a GitLab merge
train that squashes or rebases, the status may miss the train's pipeline.
"""
