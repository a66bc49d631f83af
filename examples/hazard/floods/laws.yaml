# Probabilities under these laws are per flood, not per year.
inputs:
  qmax: {law: gev, min: 12.0, location: 174.08, scale: 44.669, shape: 0.17471, unit: m³/s, draws: floods/draws.csv}
  d: {law: gamma, scale: 0.29244, shape: 17.735, unit: h, draws: floods/draws.csv}
dependence:
  - {pair: [qmax, d], copula: gaussian, parameters: [0.6509], draws: floods/draws.csv}
analysis:
  floods_per_year: 1.0
