"""Emulators of a whole field: a map of depths, or series in time at several points."""
