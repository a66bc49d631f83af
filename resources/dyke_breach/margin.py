"""An output that tells how near the dyke came to breaching."""


def above_control_level(run, loc, cc):
    """The highest level at the control node, less the level at which the breach starts."""
    return run.field("level", "max")[run.mesh.nearest_node(loc, 28)] - cc
