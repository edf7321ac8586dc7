"""A sampled linear model as a regulator sees it, and its steady states."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from plantloop.control.objective import Array, Objective
from plantloop.control.riccati import hidden_modes
from plantloop.dynamics import Linearisation


@dataclass(frozen=True, eq=False)
class LinearPlant:
    """δx⁺ = A δx + B δu + drift for the actuated inputs. A vector z is δx followed by δu."""

    objective: Objective
    model: Linearisation  # with all the inputs

    @cached_property
    def _actuated(self) -> Linearisation:
        return self.model.select(inputs=self.objective.actuated)

    @property
    def A(self) -> Array:
        return self.model.A

    @property
    def B(self) -> Array:
        return self._actuated.B

    @property
    def origin(self) -> Array:
        """The states and actuated inputs at which z is zero."""
        return np.concatenate([self.model.point.x, self._actuated.point.u])

    @property
    def state_names(self) -> list[str]:
        """Blank for identified states, which mean nothing to the user."""
        return [name * self.model.physical for name in self.model.states.elements]

    def rows(self, names: Sequence[str]) -> tuple[Array, Array]:
        """Return [C D] and y0, such that the named states and outputs are y0 + [C D] z."""
        chosen = self._actuated.select(outputs=names)
        return np.hstack([chosen.C, chosen.D]), chosen.point.y

    @cached_property
    def cost(self) -> Array:
        """The H of the stage cost z'Hz."""
        rows, n = self.rows(self.objective.Q.names)[0], len(self.A)
        cost = rows.T @ self.objective.Q.matrix @ rows
        cost[n:, n:] += self.objective.R
        return cost

    @cached_property
    def _regulated(self) -> Array:
        """Columns that span δx, but for the lasting modes that no cost or set point sees."""
        n = len(self.A)
        seen = np.vstack([self.cost[:n], self.rows(self.objective.tracked)[0]])
        return hidden_modes(self.A, seen[:, :n])[1]

    def balance(self) -> tuple[Array, Array]:
        """Return E and e such that E z = e in a steady state.

        What is not regulated may keep moving, as a motor's angle does.
        """
        rates = np.hstack([self.A - np.eye(len(self.A)), self.B])
        return self._regulated.T @ rates, -self._regulated.T @ self.model.drift

    def steady_states(self) -> tuple[Array, Array]:
        """Return one steady z, and columns that span the ways to all the others."""
        (equations, wanted), n = self.balance(), len(self.A)
        sizes = np.linalg.norm(equations, axis=0)
        sizes[sizes == 0] = sizes.max() or 1.0
        basis = linalg.block_diag(self._regulated / sizes[:n].max(), np.diag(1 / sizes[n:]))
        scaled = equations @ basis
        return basis @ np.linalg.lstsq(scaled, wanted)[0], basis @ linalg.null_space(scaled)

    def shift(self, ways: Array, names: Sequence[str]) -> Array:
        """Return N such that z = N δy is the cheapest steady state with the named values δy.

        If they cannot all be set at will, it is the nearest to them.
        """
        rows = self.rows(names)[0]
        # Scaled so, a row that vanishes in every steady state is told from one in small units.
        spans = np.abs(ways).max(axis=1)
        spans[: len(self.A)] = spans[: len(self.A)].max()
        sizes = np.abs(rows) @ spans
        sizes[sizes == 0] = 1.0
        reach = rows @ ways / sizes[:, None]
        inverse, rank = linalg.pinv(reach, atol=1e-11, return_rank=True)
        direct, spare = ways @ inverse / sizes, ways @ np.linalg.svd(reach)[2][rank:].T
        saving = np.linalg.lstsq(spare.T @ self.cost @ spare, spare.T @ self.cost @ direct)[0]
        return np.asarray(direct - spare @ saving)
