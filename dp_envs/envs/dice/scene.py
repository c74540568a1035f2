"""A die, and the running total on its way to the target."""

from pygame import Rect, Surface

from dp_envs.envs.dice.words import DiceNarrator
from dp_envs.layouts.moment import Moment
from dp_envs.narration.wording import signed
from dp_envs.rendering import Scene, draw_arrow, draw_panel, draw_text, sprites
from dp_envs.rendering.palette import BLUE, GREEN, INK, MUTED, SKY, VERMILION, WHITE, mix

_DIE = Rect(150, 116, 260, 260)
_TRACK = Rect(40, 496, 880, 72)
_NARROWEST_NUMBERED_STEP = 26


class DiceScene(Scene[DiceNarrator]):
    def total_rect(self, total: int) -> Rect:
        """The part of the track that stands for a total."""
        count = self.narrator.mdp.n_states
        left, right = (_TRACK.width * each // count for each in (total, total + 1))
        return Rect(_TRACK.left + left, _TRACK.top, max(right - left, 1), _TRACK.height)

    def _draw_scenery(self, surface: Surface) -> None:
        target = self.narrator.target
        draw_text(surface, "Total", (690, 136), 36, MUTED)
        draw_text(surface, f"of {target}", (690, 352), 44, MUTED, max_width=420)
        goal = self.total_rect(target)
        sprites.flag(surface, Rect(goal.centerx - 22, goal.top - 66, 68, 72))
        words = f"Exactly {target} pays {signed(self.narrator.prize)}"
        if goal.centerx > _TRACK.centerx:
            draw_text(surface, words, (goal.centerx - 20, 458), 28, anchor="midright")
        else:
            draw_text(surface, words, (goal.centerx + 48, 458), 28, anchor="midleft")

    def _draw_moment(self, surface: Surface, moment: Moment) -> None:
        total, roll = self.narrator.total(moment), self.narrator.roll(moment)
        if self.narrator.stopped(moment):
            sprites.stop_sign(surface, _DIE)
            draw_text(surface, "STOP", _DIE.center, 72, WHITE)
        elif 0 < roll <= sprites.MOST_PIPS:
            sprites.die(surface, _DIE, roll)
        else:
            sprites.die(surface, _DIE, 0)
            draw_text(surface, str(roll or "?"), _DIE.center, 140, max_width=_DIE.width - 30)
        excess = total - self.narrator.target
        colour = INK if excess < 0 else VERMILION if excess else GREEN
        draw_text(surface, str(total), (690, 250), 170, colour, max_width=460)
        self._draw_track(surface, total, roll)
        x = self.total_rect(total).centerx
        draw_arrow(surface, (x, _TRACK.bottom + 54), (x, _TRACK.bottom + 8), INK, 12)

    def _draw_track(self, surface: Surface, total: int, roll: int) -> None:
        target, last = self.narrator.target, self.narrator.mdp.n_states - 1
        # Later stretches paint over earlier ones.
        stretches = [
            (0, target, WHITE),
            (target + 1, last, mix(VERMILION, WHITE, 0.75)),
            (0, total, SKY),
            (0, total - roll, BLUE),
            (target + 1, total, VERMILION),
            (target, target, GREEN),
        ]
        if _TRACK.width // (last + 1) < _NARROWEST_NUMBERED_STEP:
            draw_panel(surface, _TRACK.inflate(6, 6), INK, 4)
            for low, high, colour in stretches:
                if low <= high:
                    surface.fill(colour, self.total_rect(low).union(self.total_rect(high)))
            return
        for step in range(last + 1):
            colour = [colour for low, high, colour in stretches if low <= step <= high][-1]
            rect = self.total_rect(step).inflate(-3, 0)
            draw_panel(surface, rect, colour, 7)
            ink = WHITE if colour in (BLUE, GREEN, VERMILION) else INK
            draw_text(surface, str(step), rect.center, 24, ink, max_width=rect.width - 3)
