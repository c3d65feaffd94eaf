"""Names what an evaluator does by calling it on crafted inputs."""
