# A river winds past a village, and a road on a bank backs its floods up. How deep is the water
# once in 100 and in 1,000 years, and where?
#
# The solver is ANUGA, which comes with Overbank's extra `[anuga]`, or by `pip install anuga`.
# The valley is imaginary, and make_terrain.py wrote it.
seed: 1

report:
  title: Flood hazard in the village
  question: How deep is the water in the village once in 100 and in 1,000 years?

model:
  kind: python
  function: "model.py:flood"
  constants: {square: 15} # the side of the mesh's squares, in metres
  results: flood.sww # points, polygons and maps are read from this file
  crs: "EPSG:2154"

inputs:
  peak: {law: gumbel, location: 70, scale: 25, unit: m³/s, label: yearly peak flow}
  manning: {law: uniform, min: 0.03, max: 0.05, unit: s/m^(1/3), label: Manning's coefficient}

outputs:
  bridge: {variable: level, at: [700430, 6600090], unit: m, label: level at the bridge}
  village: {variable: depth, at: [700360, 6600180], unit: m, min: 0, label: depth in the village}
  current: {variable: speed, at: [700430, 6600090], unit: m/s, min: 0, label: speed at the bridge}
  flooded: {variable: area, polygon: all, unit: m², min: 0, label: flooded area}

analysis:
  floods_per_year: 1
  return_periods: [100, 1000]

studies:
  valley:
    runs: 28 # the speed gains nothing from the coarse mesh, and needs this many by itself
    coarse: {runs: 40, model: {constants: {square: 30}}}
    maps: {terrain: terrain.asc}
