"""Prefect servers: find one, start one, and serve specs on one."""
