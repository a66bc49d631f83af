# A pollutant was released into a 20 km canal. Sensors at 14 km and 20 km saw it pass.
# How much was it, where did it enter, and when?
seed: 1

report:
  title: The source of a spill in a canal
  question: >-
    How much was released, where did it enter the canal, and when?

model: {kind: python, function: "model.py:evaluate", vectorised: true}

inputs:
  # The source. `place` is upstream of the first sensor; `release` is after the record starts.
  load: {law: uniform, min: 200, max: 2000, unit: kg, label: mass released}
  place: {law: uniform, min: 2, max: 14, unit: km, label: place of release}
  release: {law: uniform, min: 1, max: 3, unit: h, label: time of release}
  # The canal.
  velocity: {law: uniform, min: 0.8, max: 1.2, unit: m/s}
  dispersion: {law: uniform, min: 20, max: 60, unit: m²/s}
  section: {law: uniform, min: 78, max: 82, unit: m², label: cross-section}
  decay: {law: uniform, min: 0, max: 0.1, unit: 1/day, label: decay rate}

outputs:
  first: {statistic: series, unit: mg/L, label: concentration at 14 km}
  second: {statistic: series, unit: mg/L, label: concentration at 20 km}

studies:
  # First: for a typical release, which properties of the canal change what a sensor sees?
  # Velocity and dispersion do, so fixing them at a guess would misplace the source.
  sensitivity:
    runs: 60
    model: {function: "model.py:summarise"}
    fixed: {load: 1000, place: 8, release: 2}
    outputs:
      peak: {unit: mg/L, label: peak concentration}
      arrival: {unit: min, label: arrival time}
      width: {unit: min, label: width of the plume}

  # Then: infer the source with those two left uncertain. With no `runs`, the model is called
  # directly. readings.csv is synthetic: make_readings.py holds the true values.
  source:
    fixed: {section: 80, decay: 0}
    observed: readings.csv
    calibration:
      errors: {sd: 0.2}
      times: {start: 300, step: 300}
