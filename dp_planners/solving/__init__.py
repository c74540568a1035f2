"""The one loop that runs every planner, its stopping rule, and what it returns."""
