"""Fast stand-ins for the model: kriging, regimes and their validation."""
