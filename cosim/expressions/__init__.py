"""A small, safe language of formulas over signals. Nothing in it is ever `eval`ed.

`plantloop.expressions.symbolic.FUNCTIONS` evaluates a formula on CasADi symbols.
"""

from plantloop.expressions.expression import Expression, Functions, constant

__all__ = ["Expression", "Functions", "constant"]
