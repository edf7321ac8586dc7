"""A scenario as a user would first write it."""

TANK_SCENARIO = """
step = 0.01
stop = 20.0

[components.plant]
model = "Tank.mo"
parameters = { area = 2.0 }

[components.demand]
table = "demand.csv"

[components.control]
use = "lqr"
design_on = "plant"
actuate = ["inflow"]
period = 0.1
Q = { level = 1.0 }
R = 0.1

[connect]
"plant.outflow" = "demand.flow"

[metrics]
worst = "max(abs(plant.level))"
"""
