"""The largest plans that are taken on, which keeps the memory under about 2 GB."""

from plantloop.fmu.errors import InputError

_MOST_VARIABLES = 100
_MOST_ENTRIES = 500_000


def most_intervals(variables: int) -> int:
    """Return the longest plan for so many states and actuated inputs. IPOPT's substeps count."""
    return _MOST_ENTRIES // variables**2


def refuse_large(variables: int, intervals: int, fix: str, substeps: int = 1) -> None:
    if variables > _MOST_VARIABLES:
        raise InputError(
            f"The plant has {variables:,} states and actuated inputs, and the limit is "
            f"{_MOST_VARIABLES}. Design on a smaller model."
        )
    if intervals > (most := most_intervals(variables) // substeps):
        pieces = f" in {substeps} substeps" if substeps > 1 else ""
        raise InputError(
            f"The plan has {intervals:,} intervals. For {variables} states and actuated "
            f"inputs{pieces}, the limit is {most:,}. {fix}"
        )
