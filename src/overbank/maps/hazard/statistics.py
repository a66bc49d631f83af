"""Depth, level and speed for each return period at every node, in draws over all that is unknown.

A draw is one plausible law, one model that the runs leave possible, and one sample of floods. At
each node it gives the value that is passed once in T years, as `analysis/hazard/levels.py` defines
it, and how many floods a year wet the node. Each node has its own tail: the map for a return period
is not that of any one flood.

A drawn model is rougher than the best guess, so its rare values lean upwards, whereas the true
error goes either way. Every other draw is therefore mirrored about the best guess for the same
floods. `symmetric_bounds` does as much for points. No mirror undoes that lean at the flood's edge,
where a drawn error wets ground in some everyday flood. So the draws give only the bounds, and the
value comes from the best guess under the same laws and floods.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from overbank.analysis.intervals import path_count
from overbank.config.study import Study
from overbank.maps.blocks import in_blocks
from overbank.maps.hazard.floods import floods_by_law
from overbank.maps.hazard_fields import Floods, HazardFields


@dataclass(frozen=True)
class Draws:
    """On dry ground, the depth and the speed are zero and the level is that of the bed.

    The first axis of each array but `laws` has the drawn models, and then the best guess.
    """

    laws: np.ndarray  # each draw's number among the plausible laws
    values: dict[str, np.ndarray]  # for each variable: (2, draws, return periods, nodes)
    wettings: np.ndarray  # (2, draws, nodes): the floods a year that wet the node


def draw_return_levels(
    study: Study,
    fields: HazardFields,
    model_seed: int,
    threads: int = 1,
    tell: Callable[[str], None] = lambda done: None,
) -> Draws:
    """Studies of one model should give one `model_seed`, so that its errors cancel between them."""
    count, bed = path_count(study.analysis.interval), fields.ground.bed
    targets = 1 / np.array(study.analysis.return_periods)
    shape = (2, count, len(targets), len(bed))
    values = {variable: np.zeros(shape, np.float32) for variable in fields.variables}
    if "level" in values:
        values["level"][:] = bed
    draws = Draws(np.zeros(count, int), values, np.zeros((2, count, len(bed)), np.float32))

    def fill(number: int, models: list[Floods], frequencies: np.ndarray, block: slice) -> None:
        nodes, found = fields.nodes[block], []
        for kind, floods in enumerate(models):
            at_nodes = {name: floods(name, block) for name in values}
            draws.wettings[kind, number, nodes] = (at_nodes["depth"] > 0) @ frequencies
            found.append(
                {
                    name: return_levels_by_row(own, frequencies, targets).T
                    for name, own in at_nodes.items()
                }
            )
        drawn, best = found
        if draws.laws[number] % 2:
            drawn = _mirrored(drawn, best)
        for name, own in values.items():
            own[:, number][..., nodes] = drawn[name], best[name]

    for number, sample in enumerate(floods_by_law(study, fields, count)):
        draws.laws[number] = sample.law
        models = [fields.draw(sample.law, model_seed)(sample.x), fields.best(sample.x)]
        work = partial(fill, number, models, sample.frequencies.astype(np.float32))
        list(in_blocks(work, len(fields.nodes), threads))
        tell(f"return-period maps: draw {number + 1} of {count}")
    return draws


def _mirrored(drawn: dict[str, np.ndarray], best: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Where only one of the two is dry, the gap may be a whole polder's depth, and is kept."""
    wet = (drawn["depth"] > 0) & (best["depth"] > 0)
    found = {name: np.where(wet, 2 * best[name] - own, own) for name, own in drawn.items()}
    if "level" in found:  # it stops at the ground, as the depth does
        found["level"] -= found["depth"].clip(max=0)
    # A mirror image may fall from one return period to the next. Sorting it can only bring it
    # nearer to a curve that rises (Chernozhukov et al. 2009, Biometrika 96, 559–575).
    found = {name: np.sort(own, axis=0) for name, own in found.items()}
    return {name: own if name == "level" else own.clip(0) for name, own in found.items()}


def return_levels_by_row(
    values: np.ndarray, frequencies: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """As `return_levels`, but for many nodes at once: (nodes, floods) to (nodes, targets)."""
    order = _falling_order(values)
    shares = frequencies[order]
    passed = np.cumsum(shares, axis=1)
    passed -= shares / 2
    after = np.column_stack([np.count_nonzero(passed < target, axis=1) for target in targets])
    sides = np.array([after - 1, after]).clip(0, len(frequencies) - 1)
    rows = np.arange(len(values))[:, None]
    (rarer, commoner), (higher, lower) = passed[rows, sides], values[rows, order[rows, sides]]
    # Dry ground begins where the wet floods end, however frequent the first dry one is.
    commoner -= (lower == values.min(axis=1, keepdims=True)) * shares[rows, sides[1]] / 2
    share = ((targets - rarer) / np.maximum(commoner - rarer, 1e-30)).clip(0, 1)
    return higher + share * (lower - higher)


def _falling_order(values: np.ndarray) -> np.ndarray:
    """An `argsort` of each row, several times quicker, that ties values within 1e-4 of its range.

    Positive numbers sort as their bits do. So the last bits are made to hold each one's place.
    """
    places = np.arange(values.shape[1], dtype=np.uint32)
    last_bits = np.uint32(2 ** int(places[-1]).bit_length() - 1)
    keys = (values.max(axis=1, keepdims=True) - values).astype(np.float32).view(np.uint32)
    keys &= ~last_bits
    keys |= places
    keys.sort(axis=1)
    return (keys & last_bits).astype(np.intp)
