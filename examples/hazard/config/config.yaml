seed: 1

model: {kind: telemac, case: case, steering: valley.cas, run_seconds: 1}

inputs:
  qmax: {law: gev, location: 180, scale: 55, shape: 0.1, min: 10, unit: m³/s}
  d: {law: lognormal, meanlog: 1.6, sdlog: 0.25, unit: h}
dependence:
  - {pair: [qmax, d], copula: gumbel, parameters: [1.5]}
analysis:
  floods_per_year: 1

outputs:
  bridge: {variable: level, statistic: max, at: [4000, 15], unit: m}
  plant: {variable: depth, statistic: max, at: [3500, 120], unit: m, min: 0}

studies:
  today:
    runs: 60
    inputs:
      ks: {law: uniform, min: 25, max: 35, unit: m^(1/3)/s} # Strickler coefficient
