"""From measured data to a model with its uncertainty, and to a virtual sensor.

Names are imported on first use, so that the command starts at once.
"""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from plantloop.control.calibration.collinearity import screen as screen
    from plantloop.control.calibration.linear import calibrate_averages as calibrate_averages
    from plantloop.control.calibration.linear import calibrate_linear as calibrate_linear
    from plantloop.control.calibration.log import read_log as read_log
    from plantloop.control.calibration.model import calibrate_model as calibrate_model
    from plantloop.control.calibration.scores import score as score
    from plantloop.control.calibration.sensitivity import sobol as sobol
    from plantloop.control.calibration.surrogate import Surrogate as Surrogate
    from plantloop.control.calibration.surrogate import fit_surrogate as fit_surrogate
    from plantloop.control.calibration.table import calibrate_table as calibrate_table
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "collinearity": ["screen"],
            "linear": ["calibrate_averages", "calibrate_linear"],
            "log": ["read_log"],
            "model": ["calibrate_model"],
            "scores": ["score"],
            "sensitivity": ["sobol"],
            "surrogate": ["Surrogate", "fit_surrogate"],
            "table": ["calibrate_table"],
        },
    )
