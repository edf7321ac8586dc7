"""From a system to the kernel's programs: who is called when, and where each value lives."""
