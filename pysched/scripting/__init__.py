"""Instructions, dependence graphs and schedules as objects, for Python scripts."""
