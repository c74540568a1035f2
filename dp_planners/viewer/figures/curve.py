"""The largest change and the error bound of each step of a run."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.ticker import FuncFormatter, MaxNLocator

from dp_envs.rendering.palette import BLUE, LINE, VERMILION, Colour
from dp_planners.viewer.figures.lettering import rgb
from dp_planners.viewer.figures.page import Place

SERIES: tuple[tuple[str, Colour, float], ...] = (("change", BLUE, 3), ("bound", VERMILION, 1.3))
"""The name, the colour and the thickness of each line."""
_MOST_POINTS = 400


class Curve:
    """It plots exponents on a plain axis, which is several times as quick as a logarithmic one."""

    def __init__(self, place: Place) -> None:
        self.ax = ax = place.inset(34, 16, 10, 5).axes()
        ax.spines[:].set_visible(False)
        ax.grid(True, axis="y", color=rgb(LINE))
        ax.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
        ax.yaxis.set_major_locator(MaxNLocator(min(int(place.height / 26), 6), integer=True))
        ax.yaxis.set_major_formatter(FuncFormatter(lambda n, _: f"1e{n:.0f}" if n else "1"))
        self.changing = [
            ax.plot([], "-o", color=rgb(colour), lw=width, ms=5, markevery=[-1], clip_on=False)[0]
            for _, colour, width in SERIES
        ]

    def show(self, curve: Sequence[tuple[float, float]], step: int) -> None:
        steps = np.unique(np.linspace(1, step, min(step, _MOST_POINTS)).astype(int))
        with np.errstate(divide="ignore"):
            powers = np.log10(np.array([curve[each - 1] for each in steps]).reshape(-1, 2))
        finite = powers[np.isfinite(powers)]
        # The limits move in strides, so that the axes seldom have to be drawn again.
        low = 2 * math.floor(finite.min(initial=-1) / 2)
        last = 10 * 2 ** max(math.ceil(math.log2(max(step, 1) / 10)), 0)
        self.ax.set(xlim=(0, last), ylim=(low, math.ceil(finite.max(initial=0))))
        for line, series in zip(self.changing, powers.T, strict=True):
            known = series < np.inf
            line.set_data(steps[known], np.maximum(series[known], low))
            line.set_visible(bool(known.any()))
