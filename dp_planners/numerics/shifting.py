"""MacQueen's shift.

Where no episode ends, adding a constant to all values lowers every change by the same amount.
So only the span of the changes has to shrink, and one shift then centres them on zero.
"""

from dp_envs.support.arrays import Floats
from dp_planners.operators.operator import Backup, Operator


def shifted_residual(operator: Operator, backup: Backup) -> float:
    """The most that another backup would change the `shifted` values."""
    if operator.facts.can_end:
        return backup.largest_change
    return (backup.highest_change - backup.lowest_change) / 2


def shifted(operator: Operator, backup: Backup) -> Floats:
    if operator.facts.can_end:
        return backup.values
    middle = (backup.lowest_change + backup.highest_change) / 2
    return backup.values + middle * operator.gamma / (1 - operator.gamma)
