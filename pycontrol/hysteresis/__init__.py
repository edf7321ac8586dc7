"""From one cyclic test to a hysteresis model that runs in the loop.

Names are imported on first use, so that the command starts at once.
"""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from plantloop.control.hysteresis.base import BaseModel as BaseModel
    from plantloop.control.hysteresis.base import Move as Move
    from plantloop.control.hysteresis.base import Parameter as Parameter
    from plantloop.control.hysteresis.bwbn import BWBN as BWBN
    from plantloop.control.hysteresis.ensemble import Ensemble as Ensemble
    from plantloop.control.hysteresis.fitting import Fit as Fit
    from plantloop.control.hysteresis.fitting import fit as fit
    from plantloop.control.hysteresis.learning import train_networks as train_networks
    from plantloop.control.hysteresis.lu_qu import LuQu as LuQu
    from plantloop.control.hysteresis.networks import Networks as Networks
    from plantloop.control.hysteresis.reading import read_test as read_test
    from plantloop.control.hysteresis.record import CyclicTest as CyclicTest
    from plantloop.control.hysteresis.running import forces as forces
    from plantloop.control.hysteresis.steel02 import Steel02 as Steel02
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "base": ["BaseModel", "Move", "Parameter"],
            "bwbn": ["BWBN"],
            "ensemble": ["Ensemble"],
            "fitting": ["Fit", "fit"],
            "learning": ["train_networks"],
            "lu_qu": ["LuQu"],
            "networks": ["Networks"],
            "reading": ["read_test"],
            "record": ["CyclicTest"],
            "running": ["forces"],
            "steel02": ["Steel02"],
        },
    )
