"""A study's `maps` block."""

from overbank.config.base import Block


class Maps(Block):
    pass
