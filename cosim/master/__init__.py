"""The master: it owns the instances and the clock, and drives the kernel."""
