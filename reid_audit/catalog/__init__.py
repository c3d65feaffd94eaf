"""The known benchmarks and presets."""
