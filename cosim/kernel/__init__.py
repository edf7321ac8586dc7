"""The compiled loop that steps every system.

A program is a list of operations, and an operation is the address of a routine and the address of
its record. Routines are Numba functions `status = routine(frame, record)`. They know no component
and no scenario: the planner says all of that in the records, whose layout is in `layout`.
"""
