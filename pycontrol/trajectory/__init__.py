"""Open-loop optimal control: `plantloop.control.optimal_trajectory` and `use = "trajectory"`."""
