"""Package a sampled control law in C as a Co-Simulation FMU."""

from plantloop.fmu.export.controller import GENERATION_TOOL, Port, SampledLaw

__all__ = ["GENERATION_TOOL", "Port", "SampledLaw"]
