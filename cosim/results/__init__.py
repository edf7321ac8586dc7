"""What a run leaves: rows, metrics, files and reports."""
