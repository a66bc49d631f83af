"""TELEMAC-2D as a model: its files, its solver, and what is read from its results."""
