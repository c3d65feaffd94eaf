"""From files on disk to an `Experiment`."""
