"""Blocks: CasADi functions that are compiled into the loop."""
