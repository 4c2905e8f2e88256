"""Find or start a Prefect server, and serve specs on it as deployments."""
