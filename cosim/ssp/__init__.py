"""Systems in the SSP format (System Structure and Parameterization)."""

from plantloop.ssp.reader import read_ssp
from plantloop.ssp.writer import write_ssp

__all__ = ["read_ssp", "write_ssp"]
