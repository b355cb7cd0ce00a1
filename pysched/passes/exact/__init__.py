"""The search for optimal orders, behind `--exact`."""
