"""An air-handling unit and a room, calibrated on logs; virtual sensors find two faults.

python logs.py
plantloop calibrate zone.toml --report zone.html
plantloop calibrate healthy.csv --target cooling --report cooling.html
python study.py
"""
