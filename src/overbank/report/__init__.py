"""The report: its figures, its findings and its page."""
