"""`overbank fit` against published flood frequency analyses."""

import common
import numpy as np

from overbank.api import fit_record

# By return period: the best fit and its 90% interval, without and with the historical floods.
KAMP = (
    {100: (253, 184, 542), 1000: (543, 317, 1853)},
    {100: (244, 197, 331), 1000: (497, 347, 818)},
)
GARONNE = (
    {1000: (8427, 7510, 12_310), 10_000: (9277, 7970, 15_810)},
    {1000: (8412, 7750, 10_220), 10_000: (9133, 8180, 12_070)},
)
ORESTIMBA = 13_820  # ft³/s, the 1% flood of Bulletin 17C
TOLERANCE = 0.1


def with_interval(figures):
    return "{:,.0f} ({:,.0f}–{:,.0f})".format(*figures)


def river(name, peaks, known, options, history):
    for levels, old, label in zip(known, ({}, history), ("", " with history"), strict=True):
        fit = fit_record(common.reference_data(f"rivers/{peaks}"), **options, **old)
        for period, row in fit.return_levels(list(levels)).iterrows():
            found, wanted = row[["best_fit", "low", "high"]], levels[period]
            gap = np.abs(found / wanted - 1).max()
            yield common.figure(
                f"{name}{label}, {period:,.0f} years, m³/s",
                f"{with_interval(found)} against {with_interval(wanted)}; at most {gap:.1%} off",
                "within 10%",
                gap <= TOLERANCE,
            )


def orestimba(label, **options):
    fit = fit_record(common.reference_data("agencies/orestimba_peaks.csv"), per_year=1, **options)
    level = fit.return_levels([100]).iloc[0]
    return common.figure(
        f"Orestimba Creek, {label}, 100 years, ft³/s",
        f"median {with_interval(level[['median', 'low', 'high']])}; "
        f"best fit {level['best_fit']:,.0f}; Bulletin 17C {ORESTIMBA:,}",
        "a median within 10%",
        abs(level["median"] / ORESTIMBA - 1) <= TOLERANCE,
    )


def main():
    def history(name, years, threshold):
        file = common.reference_data(f"rivers/{name}_history.csv")
        return {"history": file, "history_years": years, "history_threshold": threshold}

    kamp = {"shape_prior": "flat"}, history("kamp", "1600-1950", 300)
    garonne = (
        {"shape_prior": "flat:-0.5,0.5", "threshold": 2500},
        history("garonne", "1770-1912", 6200),
    )
    pearson = {"laws": {"Q_peak_cfs": "logpearson3"}}
    figures = [
        *river("Kamp", "kamp_maxima.csv", KAMP, *kamp),
        *river("Garonne", "garonne_peaks.csv", GARONNE, *garonne),
        orestimba("default law"),
        orestimba("log-Pearson III", **pearson),
        orestimba("log-Pearson III with a flat prior on the skew", **pearson, skew_prior="flat"),
    ]
    method = (
        "The posterior mode and the 90% interval. The Kamp at Zwettl has 55 annual maxima and "
        "three historical floods, under a GEV law with flat priors; its data and figures are those "
        "of Viglione et al. (2013) and Skahill et al. (2016), as RMC-BestFit quotes them. The "
        "Garonne at Le Mas d'Agenais has 151 peaks over 2,500 m³/s and 12 historical floods, from "
        "Miquel through IRSN's Renext; its figures are from a separate calculation with the same "
        "Poisson and generalised Pareto model. Orestimba Creek is dry in 12 of 82 years. Bulletin "
        "17C fits it by expected moments with no regional skew, which is another estimator. "
        "The default prior on the skew was chosen with this river in view."
    )
    common.record("flood_frequency", "Published flood frequencies", method, figures)


if __name__ == "__main__":
    main()
