# After a flood, high-water marks were surveyed along the river and behind the breached dyke.
# The hydrograph is known from a gauge. What were the friction and the breach?
#
# marks.csv is synthetic: one run with ks 13, cf 4.6, l 110, loc 2620, cc 7.42 and do 1500,
# plus survey errors of 3 cm.
seed: 1

report:
  title: Friction and breach from high-water marks

model:
  kind: telemac
  case: resources/dyke_breach
  steering: breach.cas
  run_seconds: 2

# The laws, copulas included, are what was believed before the survey.
inputs:
  ks: {law: uniform, min: 10, max: 20, unit: m^(1/3)/s, label: Strickler coefficient}
  cf: {law: lognormal, meanlog: 1.75, sdlog: 0.6, min: 2, max: 6.9, unit: m, label: breach bottom}
  l: {law: lognormal, meanlog: 5, sdlog: 0.75, min: 30, max: 400, unit: m, label: breach length}
  loc: {law: uniform, min: 2200, max: 2800, unit: m, label: breach position}
  cc: {law: uniform, min: 7.2, max: 8, unit: m, label: breach trigger level}
  do: {law: uniform, min: 0, max: 4500, unit: s, label: breach opening time}
  qmax: {law: gumbel, location: 200, scale: 100, min: 250, max: 600, unit: m³/s, label: peak flow}
  tm: {law: lognormal, mean: 2000, sd: 500, min: 900, max: 3600, unit: s, label: time to peak}
  d: {law: lognormal, mean: 6000, sd: 1000, min: 4500, max: 14400, unit: s, label: flood duration}

dependence:
  - {pair: [loc, cc], copula: gaussian, parameters: [-0.96]}
  - {pair: [l, cf], copula: tawn2, rotation: 180, parameters: [3.02, 0.48]}

outputs:
  mark: {variable: level, statistic: max, points: marks.csv, unit: m} # one output a row
  breached: {regime: true, listing: CREATION OF BREACH, label: breach}
  breach_margin:
    margin_of: breached
    function: resources/dyke_breach/margin.py:above_control_level
    unit: m

studies:
  hindcast:
    runs: 60
    fixed: {qmax: 400, tm: 2700, d: 9000}
    observed: marks.csv
    calibration:
      columns: {output: name, value: level}
      rounds: 2 # more runs where the posterior lies make the surrogate exact where it matters
      round_runs: 20
