"""A fish in a river, between the two rewards."""

from pygame import Rect, Surface

from dp_envs.envs.river_swim.words import RiverNarrator
from dp_envs.layouts.moment import Moment
from dp_envs.narration.wording import signed
from dp_envs.rendering import Pen, Scene, draw_arrow, draw_panel, draw_text, sprite, sprites
from dp_envs.rendering.palette import GREEN, INK, LINE, MUTED, ORANGE, SKY, VERMILION, WHITE, mix
from dp_envs.rendering.shapes import square

_BANKS = Rect(32, 230, 896, 300)
_WATER = _BANKS.inflate(0, -56)
_MOST_PLACES = 10


@sprite
def _fish(pen: Pen, leftwards: bool) -> None:
    def at(x: float, y: float) -> tuple[float, float]:
        return 1 - x if leftwards else x, y

    pen.polygon(VERMILION, [at(0.3, 0.5), at(0.04, 0.28), at(0.1, 0.5), at(0.04, 0.72)])
    pen.polygon(VERMILION, [at(0.4, 0.36), at(0.46, 0.16), at(0.68, 0.32)])
    pen.oval(ORANGE, (*at(0.94 if leftwards else 0.22, 0.28), 0.72, 0.44))
    pen.disc(WHITE, at(0.76, 0.45), 0.06)
    pen.disc(INK, at(0.775, 0.45), 0.033)


class RiverScene(Scene[RiverNarrator]):
    def _draw_scenery(self, surface: Surface) -> None:
        draw_panel(surface, _BANKS, mix(GREEN, WHITE, 0.6))
        surface.fill(mix(SKY, WHITE, 0.45), _WATER)
        x, y = _BANKS.centerx, _BANKS.bottom + 36
        draw_arrow(surface, (x + 110, y), (x - 110, y), SKY, 12)
        draw_text(surface, "Current", (x, y + 40), 26, MUTED)
        narrator, y = self.narrator, _BANKS.top - 70
        ends = (
            (narrator.left_reward, "left, at 0", LINE, 56, -1),
            (narrator.right_reward, f"right, at {narrator.mdp.n_states - 1:,}", ORANGE, 84, 1),
        )
        for reward, where, colour, size, side in ends:
            sprites.coin_face(surface, square((x + 400 * side, y), size), colour)
            anchor, edge = "midright" if side > 0 else "midleft", x + 344 * side
            draw_text(surface, signed(reward), (edge, y - 18), 34, anchor=anchor, max_width=320)
            words = f"for going {where}"
            draw_text(surface, words, (edge, y + 20), 26, MUTED, anchor=anchor, max_width=320)

    def _draw_moment(self, surface: Surface, moment: Moment) -> None:
        places = self.narrator.stretch(moment, _MOST_PLACES)
        pitch = (_WATER.width - 24) // len(places)
        side = min(pitch - 10, 136)
        for number, place in enumerate(places):
            x = _WATER.centerx + pitch * (number - (len(places) - 1) / 2)
            pool = square((x, _WATER.centery - 22), side)
            draw_panel(surface, pool, WHITE if place == moment.state else mix(SKY, WHITE, 0.7), 24)
            draw_text(surface, str(place), (x, pool.bottom + 30), 28, max_width=side)
            if place == moment.state:
                _fish(surface, pool.scale_by(0.9), moment.action == 0)
