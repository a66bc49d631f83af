# From a gauge record to a hazard curve: how deep is the 10,000-year flood at a plant?
#
# The valley is made up, and its floods are synthetic: make_record.py holds their true law.
# gauge.csv has the peak and the duration of each year's largest flood since 1980, and history.csv
# every flood over 400 m³/s of the 180 years before. The laws below are floods/laws.yaml, from
#
#   overbank fit gauge.csv --history history.csv --history-years 1800-1979 \
#       --history-threshold 400 --out floods
seed: 1

report:
  title: Flood hazard at the bridge and the plant

model: {kind: telemac, case: case, steering: valley.cas, run_seconds: 1}

# Probabilities under these laws are per flood, not per year.
inputs:
  qmax: {law: gev, min: 12.0, location: 174.08, scale: 44.669, shape: 0.17471, unit: m³/s, draws: floods/draws.csv, label: peak flow}
  d: {law: gamma, scale: 0.29244, shape: 17.735, unit: h, draws: floods/draws.csv, label: flood duration}
dependence:
  - {pair: [qmax, d], copula: gaussian, parameters: [0.6509], draws: floods/draws.csv}
analysis:
  floods_per_year: 1.0
  return_periods: [100, 1000, 10000] # years

outputs:
  bridge: {variable: level, statistic: max, at: [4000, 15], unit: m, label: level at the bridge}
  plant: {variable: depth, statistic: max, at: [3500, 120], unit: m, min: 0, label: depth at the plant}

studies:
  today:
    runs: 60
    inputs:
      ks: {law: uniform, min: 25, max: 35, unit: m^(1/3)/s, label: Strickler coefficient}
