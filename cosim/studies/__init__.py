"""Many runs of one scenario: sweeps, comparisons and tuning."""
