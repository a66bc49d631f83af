"""The importance proposals of `laws/cross_entropy.py`, which the analyses share with designs."""

from overbank.laws.cross_entropy import ImportanceProposal, cross_entropy_proposal, oversampling

__all__ = ["ImportanceProposal", "cross_entropy_proposal", "oversampling"]
