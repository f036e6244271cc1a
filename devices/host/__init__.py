"""This machine's own files: Pacegate's home, locks and durable writes."""
