# The dyke-breach study of Pheulpin and co-authors: nine uncertain inputs, some of them dependent,
# and the depth of the flood behind the dyke. config/README.md lists every key.
#
# The article leaves some things open. We assume (docs/dyke-case.md says why):
# - where the four points are, that the outputs are depths, and that `cf` is a level;
# - that the figures given for `tm` and `d` are a mean and a standard deviation;
# - a vine on the hydrograph that is fitted to 137 floods of two tributaries of the Loire,
#   from CAMELS-FR (Delaigue et al. 2024, doi:10.57745/WH7FJR, CC BY 4.0).
seed: 1

report:
  title: Flooding behind a river dyke that may breach
  question: >-
    How deep does the water get behind the dyke when the flood and the breach are both uncertain,
    and which of them decides it?

model:
  kind: telemac
  case: resources/dyke_breach # files ending in .j2 are templates over the inputs
  steering: breach.cas
  run_seconds: 2

inputs:
  ks: {law: uniform, min: 10, max: 20, unit: m^(1/3)/s, label: Strickler coefficient}
  # The flood. `min` and `max` truncate a law.
  qmax: {law: gumbel, location: 200, scale: 100, min: 250, max: 600, unit: m³/s, label: peak flow}
  tm: {law: lognormal, mean: 2000, sd: 500, min: 900, max: 3600, unit: s, label: time to peak}
  d: {law: lognormal, mean: 6000, sd: 1000, min: 4500, max: 14400, unit: s, label: flood duration}
  # The breach: `cf` is its final bottom level, and `loc` its centre.
  do: {law: uniform, min: 0, max: 4500, unit: s, label: breach opening time}
  cf: {law: lognormal, meanlog: 1.75, sdlog: 0.6, min: 2, max: 6.9, unit: m, label: breach bottom}
  cc: {law: uniform, min: 7.2, max: 8, unit: m, label: breach trigger level}
  l: {law: lognormal, meanlog: 5, sdlog: 0.75, min: 30, max: 400, unit: m, label: breach length}
  loc: {law: uniform, min: 2200, max: 2800, unit: m, label: breach position}

dependence:
  - {pair: [qmax, d], copula: gaussian, parameters: [0.71]}
  - {pair: [d, tm], copula: gumbel, parameters: [2.44]}
  - {pair: [qmax, tm], given: [d], copula: independence}
  - {pair: [loc, cc], copula: gaussian, parameters: [-0.96]}
  - {pair: [l, cf], copula: tawn2, rotation: 180, parameters: [3.02, 0.48]}

groups:
  hydrograph: [qmax, tm, d]
  breach: [do, cf, cc, l, loc]

outputs:
  P7: {variable: depth, statistic: max, at: [2250, 100], unit: m, min: 0, label: depth at P7}
  P9: {variable: depth, statistic: max, at: [2750, 100], unit: m, min: 0, label: depth at P9}
  P18: {variable: depth, statistic: max, at: [2500, 350], unit: m, min: 0, label: depth at P18}
  P20: {variable: depth, statistic: max, at: [2900, 350], unit: m, min: 0, label: depth at P20}
  breached: {regime: true, listing: CREATION OF BREACH, label: breach}
  breach_margin:
    margin_of: breached
    function: resources/dyke_breach/margin.py:above_control_level
    unit: m

events:
  deep_at_P7: {output: P7, above: 1.5, label: more than 1.5 m of water at P7}
  dyke_breaches: {output: breached, equals: 1, label: a breach of the dyke}

studies:
  all_inputs: {runs: 200, checks: 20, maps: {}}
  breach_only: {runs: 200, fixed: {ks: 15, qmax: 400, tm: 2700, d: 9000}}
  one_at_a_time:
    design:
      kind: sweep
      values: 20
      inputs: # min, fixed, max
        ks: [10, 15, 20]
        qmax: [200, 300, 500]
        tm: [900, 2700, 3600]
        d: [4500, 7200, 14400]
        do: [0, 5400, 10800]
        cf: [2.6, 5, 7.4]
        cc: [7.5, 7.6, 7.7]
        l: [1, 400, 800]
        loc: [2200, 2500, 2800]
