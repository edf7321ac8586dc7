"""Drive one instance by hand."""

import ctypes
from types import SimpleNamespace

from plantloop.fmu.instance import Instance
from plantloop.fmu.opened import open_fmu


class Driven(Instance):
    """An instance whose variables go by name: `plant["u"] = 1`."""

    def __init__(self, fmu, interface="cs", **options):
        opened = fmu if hasattr(fmu, "description") else open_fmu(fmu)
        super().__init__(opened, "plant", interface, **options)

    def __getitem__(self, name):
        variable = self.fmu.description.variables[name]
        values = self.get(variable).tolist()
        return values if variable.shape else values[0]

    def __setitem__(self, name, values):
        self.set(self.fmu.description.variables[name], values)

    def start(self, **values):
        self.enter_initialization(0.0, 10.0, None)
        for name, value in values.items():
            self[name] = value
        self.exit_initialization()
        return self

    def step(self, t, h):
        if self.fmu.description.fmi == 2:
            return self.call("DoStep", t, h, False)
        answers = {name: ctypes.c_bool() for name in ("event", "terminate", "early")}
        answers["reached"] = ctypes.c_double()
        self.call("DoStep", t, h, False, *map(ctypes.byref, answers.values()))
        return SimpleNamespace(**{name: answer.value for name, answer in answers.items()})
