"""The largest problems that are taken on."""

from plantloop.fmu.errors import InputError

_MOST_VARIABLES = 100
_MOST_ENTRIES = 500_000


def refuse_large(variables: int, periods: int, fix: str, substeps: int = 1) -> None:
    """The memory grows as periods × substeps × variables², for the states and inputs together."""
    if variables > _MOST_VARIABLES:
        raise InputError(
            f"The plant has {variables:,} states and actuated inputs, and the limit is "
            f"{_MOST_VARIABLES}. Design on a smaller model."
        )
    most = _MOST_ENTRIES // (substeps * variables**2)
    if periods > most:
        pieces = f" of {substeps} substeps" if substeps > 1 else ""
        raise InputError(
            f"With {variables} states and actuated inputs, the limit is {most:,} intervals"
            f"{pieces}, and the plan has {periods:,}. {fix}"
        )
