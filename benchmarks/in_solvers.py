"""Times the assignment solvers that training loops call on the host, one image at a time."""

from collections.abc import Callable
from functools import partial

import lap
import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.timing import Times, milliseconds
from benchmarks.workloads import Workload

SOLVERS = {
    "SciPy": linear_sum_assignment,
    "lapx": lambda costs: lap.lapjvh(costs, extend_cost=True, return_cost=False),
}


def times(work: Workload) -> dict[str, Times]:
    calls = [work.inputs, *work.later_inputs]
    problems = [
        costs[:, valid] for call in calls for costs, valid in zip(*call.values(), strict=True)
    ]
    return {
        name: Times(milliseconds(partial(_solve_all, solve, problems)) / len(calls))
        for name, solve in SOLVERS.items()
    }


def _solve_all(solve: Callable[[np.ndarray], object], problems: list[np.ndarray]) -> None:
    for costs in problems:
        solve(costs)
