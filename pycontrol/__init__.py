"""Controllers that are designed or learned, and the small blocks that go around them.

Names are imported on first use, so that the command starts at once.
"""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from plantloop.control.calibration.model import calibrate_model as calibrate_model
    from plantloop.control.calibration.sensor import VirtualSensor as VirtualSensor
    from plantloop.control.calibration.table import calibrate_table as calibrate_table
    from plantloop.control.clipping import Clip as Clip
    from plantloop.control.elements import Expression as Expression
    from plantloop.control.elements import Filter as Filter
    from plantloop.control.elements import Lookup as Lookup
    from plantloop.control.elements import RateLimit as RateLimit
    from plantloop.control.hysteresis.recipe import Hysteresis as Hysteresis
    from plantloop.control.lqg import LQG as LQG
    from plantloop.control.lqr import LQR as LQR
    from plantloop.control.neuro.recipe import Neuro as Neuro
    from plantloop.control.nmpc.recipe import NMPC as NMPC
    from plantloop.control.pid import PID as PID
    from plantloop.control.rl.environments import Env as Env
    from plantloop.control.rl.environments import VectorEnv as VectorEnv
    from plantloop.control.sac.recipe import SAC as SAC
    from plantloop.control.sources import RandomSteps as RandomSteps
    from plantloop.control.sources import Sine as Sine
    from plantloop.control.sources import Step as Step
    from plantloop.control.training.trainer import train as train
    from plantloop.control.trajectory.optimal import optimal_trajectory as optimal_trajectory
    from plantloop.control.trajectory.recipe import Trajectory as Trajectory
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "calibration.model": ["calibrate_model"],
            "calibration.sensor": ["VirtualSensor"],
            "calibration.table": ["calibrate_table"],
            "clipping": ["Clip"],
            "elements": ["Expression", "Filter", "Lookup", "RateLimit"],
            "hysteresis.recipe": ["Hysteresis"],
            "lqg": ["LQG"],
            "lqr": ["LQR"],
            "neuro.recipe": ["Neuro"],
            "nmpc.recipe": ["NMPC"],
            "pid": ["PID"],
            "rl.environments": ["Env", "VectorEnv"],
            "sac.recipe": ["SAC"],
            "sources": ["RandomSteps", "Sine", "Step"],
            "training.trainer": ["train"],
            "trajectory.optimal": ["optimal_trajectory"],
            "trajectory.recipe": ["Trajectory"],
        },
    )
