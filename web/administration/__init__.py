"""What admins change, from a page or the command line, and the audit log of it."""
