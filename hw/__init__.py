"""The planner and the Amaranth generators."""
