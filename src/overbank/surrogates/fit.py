"""Fit a surrogate to a table of runs."""

from dataclasses import replace

import numpy as np

from overbank.surrogates.covariance import Covariance, Term
from overbank.surrogates.kriging import Kriging
from overbank.surrogates.likelihood import maximise
from overbank.surrogates.model import Surrogate
from overbank.surrogates.regimes import fit_edge
from overbank.surrogates.space import Space


def fit_surrogate(x, table, outputs, ranges, choices=None, kind="auto", seed=0):  # type: ignore[no-untyped-def]
    space = Space(dict(ranges), dict(choices or {}))
    unit = space.unit(x)
    n, d = unit.shape
    names = [
        k
        for k, o in outputs.items()
        if not (o.regime or o.margin_of or getattr(o, "series", False))
    ]
    labels, states, edges = {}, np.zeros(n, int), []
    for name in [k for k, o in outputs.items() if o.regime][:1]:
        found, states = np.unique(np.asarray(table[name]).astype(str), return_inverse=True)
        labels[name] = found.tolist()
        edges = [
            fit_edge(unit[states >= i], states[states >= i] == i) for i in range(len(found) - 1)
        ]
    terms = [
        Term(k, np.full(d, 1.0), 1.0, s)
        for s in range(len(edges) + 1)
        for k in ("Matérn 5/2", "linear")
    ]
    kriging, q2 = None, {}
    if names:
        y = np.column_stack([table[k] for k in names]).astype(float)
        kriging = maximise(
            Kriging(
                Covariance(terms, np.zeros(d), np.full(len(edges) + 1, 1e-5)),
                unit,
                y - y.mean(0),
                states,
            )
        )[0]
        kriging = replace(kriging, y=y)
        q2 = dict(
            zip(names, (1 - ((kriging.leave_one_out()[0] - y) ** 2).mean(0) / y.var(0)).tolist())
        )
    bounds = np.array(
        [
            [-np.inf if outputs[k].min is None else outputs[k].min for k in names],
            [np.inf if outputs[k].max is None else outputs[k].max for k in names],
        ]
    )
    return Surrogate(space, names, bounds, labels, edges, kriging, q2, "kriging")
