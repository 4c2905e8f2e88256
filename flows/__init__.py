"""Private, but for `flows.scheduled`: Prefect flows and the command line."""
