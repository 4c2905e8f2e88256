"""What every row is known to obey. Rules are public, and are worked out over ticks."""
