"""Colours and ticks that can be read, whatever the values."""

from itertools import pairwise

import numpy as np
import pytest

from overbank.report.map_frame import MapFrame, padded
from overbank.report.sections.maps_figures import water_scale
from overbank.report.style import panels, settle


def test_a_deep_river_and_a_shallow_plain_both_show_their_depths():
    depths = np.concatenate([np.linspace(0.05, 0.6, 900), np.linspace(2.2, 3.1, 100)])
    shades = water_scale(depths).norm(np.array([0.1, 0.5, 2.2, 3.0]))
    assert np.diff(shades).min() > 0.1
    assert shades.max() <= 1


def test_wild_values_do_not_set_the_scale_of_colours():
    depths = np.linspace(0.1, 4, 1000)
    assert water_scale(np.append(depths, [7e5] * 4)).norm.vmax == pytest.approx(4, abs=0.1)
    assert water_scale(depths, np.full(1000, 7e5)).norm.vmax < 6


@pytest.mark.parametrize("tall", [10, 230, 400, 440, 3000])
def test_a_map_has_two_ticks_on_each_axis(tall):
    view = padded(np.array([[700_000, 6_600_000], [701_040, 6_600_000 + tall]]), np.ones(2))
    panel = MapFrame(view, np.ones(2), "").panel
    assert min(len(panel.get_xticks()), len(panel.get_yticks())) >= 2


def test_long_labels_and_numbers_of_small_panels_stay_apart():
    figure, axes = panels(8, 4, 1.35)
    for panel in axes:
        panel.set(xlim=(40_000, 260_000), ylabel="Depth on the left bank by the old works (m)")
    settle(figure)
    figure.draw_without_rendering()
    upper, lower = (panel.yaxis.label.get_window_extent() for panel in axes[::4])
    assert upper.y0 - lower.y1 > 20
    boxes = [label.get_window_extent() for label in axes[-1].get_xticklabels()]
    assert min(right.x0 - left.x1 for left, right in pairwise(boxes)) > 8
