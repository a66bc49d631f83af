"""Regimes, such as a dyke intact or breached, between which the outputs may jump.

classifier        the combinations of labels, and their probabilities at a point
boundaries        the boundary between one label and the rest
discontinuities   the search for a jump that no regime output declares
floors            the search for an output that leaps from a floor, such as dry ground
pieces            the search for smooth pieces that meet at kinks or jumps
"""
