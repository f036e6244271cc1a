"""What several pages share. No view is in here."""
