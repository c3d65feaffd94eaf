"""Plain values: the experiment, the protocol, the claim and findings."""
