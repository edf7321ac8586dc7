"""From one cyclic test to a hysteresis model that runs in the loop."""
