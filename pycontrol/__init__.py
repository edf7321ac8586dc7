"""Controllers and other components that are designed or learned."""
