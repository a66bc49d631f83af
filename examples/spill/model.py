"""A pollutant released at one instant into a straight canal, by advection and dispersion."""

import numpy as np

SENSORS = {"first": 0.0, "second": 6000.0}  # metres below the first, which stands at 14 km
READINGS = np.arange(1, 145) * 300.0  # seconds: every 5 minutes for 12 hours


def concentration(inputs, sensor):
    """In mg/L, one row per set of inputs and one column per reading."""
    load, place, time, velocity, dispersion, section, decay = (
        np.reshape(inputs[name], (-1, 1))
        for name in ("load", "place", "release", "velocity", "dispersion", "section", "decay")
    )
    age = np.maximum(READINGS - 3600 * time, 1.0)
    spread = 4 * dispersion * age
    exponent = -((1000 * place + sensor - velocity * age) ** 2) / spread - decay / 86400 * age
    # Numbers too small to matter are also very slow to compute with.
    return 1000 * load / section * np.exp(np.maximum(exponent, -60)) / np.sqrt(np.pi * spread)


def evaluate(inputs):
    return {name: concentration(inputs, sensor) for name, sensor in SENSORS.items()}


def summarise(inputs):
    """The passage at the first sensor in three numbers, for the sensitivity study."""
    readings = concentration(inputs, SENSORS["first"])
    weights = readings / readings.sum(axis=1, keepdims=True)
    arrival = weights @ READINGS
    width = np.sqrt(weights @ READINGS**2 - arrival**2)
    peak = readings.sum(axis=1) * READINGS[0] / (np.sqrt(2 * np.pi) * width)
    return {"peak": peak, "arrival": arrival / 60, "width": width / 60}
