"""Designs of experiments: where to run the model.

domain           the ranges and constraints within which runs must lie
reach            how far default ranges go, for return periods and rare events
spread           how the runs of one input are spread over its range
space_filling    a Sobol' design that can grow without moving a point
sweep            one input at a time
adaptive         rounds of runs where they most reduce the surrogate's error
tail             rounds of runs where they decide return levels and rare events
tail_rounds      the sizes of those rounds
tail_doubt       the floods that the surrogate may put on the wrong side of those levels
tail_scouts      runs that look for failure regions which none has met
scouting         runs that look for a regime which none has reached
fidelity         how a round is shared between a fine and a coarse model
gap_points       the coarse runs at which a fine run teaches most
coverage         whether runs cover each input's law, and what would make them
joint_coverage   whether they cover the inputs' joint law
"""
