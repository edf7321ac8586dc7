"""How the benchmarks drive other tools."""
