"""The manipulator's controller in do-mpc, as a component that closes the same loop as ours."""

import time

import casadi
import numpy as np

import plantloop
from plantloop.dynamics import Dynamics

HORIZON, PERIOD = 5, 0.2


class DoMpc(plantloop.Controller):
    """`path` has the angles to follow at each sample. The output `seconds` times `make_step`."""

    inputs = ("alpha", "beta", "alpha_dot", "beta_dot")
    outputs = ("u1", "u2", "seconds", "failed")

    def __init__(self, do_mpc, path: np.ndarray, **settings: int) -> None:
        model = do_mpc.model.Model("continuous")
        x, u = model.set_variable("_x", "x", (4, 1)), model.set_variable("_u", "u", (2, 1))
        goal = model.set_variable("_tvp", "goal", (2, 1))
        with Dynamics.load("Manipulator") as arm:
            assert arm.states.elements == self.inputs
            model.set_rhs("x", arm.casadi.smoothed(0.01).rhs(0, x, u))  # IPOPT needs slopes
        model.setup()
        self.mpc = mpc = do_mpc.controller.MPC(model)
        mpc.set_param(n_horizon=HORIZON, t_step=PERIOD, **settings)
        mpc.settings.supress_ipopt_output()
        miss = casadi.sumsqr(x[:2] - goal)
        mpc.set_objective(mterm=miss, lterm=miss + 1e-6 * casadi.sumsqr(u))
        mpc.set_rterm(u=0)
        mpc.bounds["lower", "_u", "u"], mpc.bounds["upper", "_u", "u"] = -0.5, 0.5
        self._path, self._ahead = path, mpc.get_tvp_template()
        mpc.set_tvp_fun(lambda _: self._ahead)
        mpc.setup()

    def step(self, t, y, state):
        rows = np.minimum(round(t / PERIOD) + np.arange(HORIZON + 1), len(self._path) - 1)
        self._ahead.master = casadi.DM(self._path[rows].ravel())
        if t == 0:
            self.mpc.reset_history()
            self.mpc.x0, self.mpc.u0 = y, np.zeros(2)
            self.mpc.set_initial_guess()
        began = time.thread_time()
        u = self.mpc.make_step(y[:, None])
        seconds = time.thread_time() - began
        return [*u.ravel(), seconds, not self.mpc.solver_stats["success"]], state
