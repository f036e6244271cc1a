"""What functions return for the same input, compared between two builds."""
