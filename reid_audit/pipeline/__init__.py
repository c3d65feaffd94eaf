"""The steps of an audit, from an experiment to its report."""
