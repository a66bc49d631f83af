# GR4J, a daily rainfall-runoff model, calibrated on a river's flows. Needs `pip install hydrogr`.
# For your own river, name its file and its columns below, and set `period`. It needs a row for
# every day, with rain, potential evaporation and flow in mm/day; flows may have gaps.
# record.csv is synthetic: make_record.py holds the true values.
seed: 1

report:
  title: GR4J calibrated on a river's flows

model:
  kind: python
  function: "model.py:evaluate"
  files: [&record record.csv]
  constants: {record: *record, date: &date Date, rain: Ptot, evaporation: Evap}

inputs:
  X1: {law: loguniform, min: 20, max: 2500, unit: mm, label: production store capacity}
  X2: {law: uniform, min: -8, max: 5, unit: mm/day, label: exchange with groundwater}
  X3: {law: loguniform, min: 5, max: 600, unit: mm, label: routing store capacity}
  X4: {law: uniform, min: 0.5, max: 10, unit: day, label: unit hydrograph time base}

outputs:
  flow: {statistic: series, unit: mm/day, min: 0, label: river flow}

studies:
  river:
    observed: *record
    calibration:
      columns: {date: *date, flow: Qmmd}
      period: [2000-01-01, 2100-01-01] # the year before fills the model's stores
      errors: {model: box_cox_0.2} # `overbank errors` compares the others on your river
