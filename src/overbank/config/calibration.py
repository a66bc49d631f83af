"""A study's `calibration` block."""

from overbank.config.base import Block


class Calibration(Block):
    rounds: int = 0
    round_runs: int = 20
