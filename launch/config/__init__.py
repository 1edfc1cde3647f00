"""What a run is: names, presets and settings, resolved and checked without JAX."""
