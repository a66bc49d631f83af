"""Margins, copulas and constraints: the joint law of a study's inputs."""
