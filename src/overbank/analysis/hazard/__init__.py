"""Hazard curves: the level that an output passes once in so many years, and how sure that is.

proposal.py              a sample that reaches every output's tail
levels.py                return levels, read from a weighted sample
law_error.py             any result again under each plausible law
quantiles_and_events.py  the same for the rows of quantiles.csv and events.csv
curve.py                 hazard.csv, the curve with its band, and yearly means
design_floods.py         the likeliest inputs that give each level
verification.py          each level against the direct runs of those inputs
ranking.py               Shapley effects of passing each level
differences.py           one study's levels less another's
"""
