"""The typed config, and the errors that users read about it."""
