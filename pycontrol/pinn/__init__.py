"""Networks that predict a plant over one period, learned from its equations or its behaviour."""

from plantloop.control.pinn.settings import PINN
from plantloop.control.pinn.surrogate import Surrogate

__all__ = ["PINN", "Surrogate"]
