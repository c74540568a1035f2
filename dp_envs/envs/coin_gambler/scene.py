"""The gambler's capital in stacks of coins, the stake and the flip."""

import math

from pygame import Rect, Surface

from dp_envs.envs.coin_gambler.words import GamblerNarrator
from dp_envs.layouts.moment import Moment
from dp_envs.rendering import Scene, draw_text, sprites
from dp_envs.rendering.palette import BLUE, INK, LINE, MUTED, ORANGE, SKY, WHITE, Colour, mix
from dp_envs.rendering.shapes import draw_panel, square

_CAPITAL = Rect(32, 84, 580, 552)
_STAKE = Rect(628, 84, 300, 552)
_TABLE_TOP = 440
_PROGRESS = Rect(60, 506, 524, 34)
_COIN = Rect(0, 0, 50, 40)
_COINS_IN_A_STACK = 10
_MOST_COINS = 100
_GOLD = mix(ORANGE, (255, 214, 64), 0.6)


class GamblerScene(Scene[GamblerNarrator]):
    def __init__(self, narrator: GamblerNarrator) -> None:
        super().__init__(narrator)
        self._coin_worth = math.ceil(narrator.goal / _MOST_COINS)

    def _draw_scenery(self, surface: Surface) -> None:
        for name, panel in (("Capital", _CAPITAL), ("Stake", _STAKE)):
            draw_panel(surface, panel, WHITE)
            draw_text(surface, name, (panel.centerx, 122), 32, MUTED)
            draw_panel(surface, Rect(panel.left + 12, _TABLE_TOP - 14, panel.w - 24, 30), LINE, 10)
        draw_panel(surface, _PROGRESS, LINE, 8)
        y = _PROGRESS.bottom + 34
        draw_text(surface, "0", (_PROGRESS.left, y), 28, anchor="midleft")
        goal = f"Goal {self.narrator.goal}"
        words = draw_text(surface, goal, (_PROGRESS.right, y), 28, anchor="midright")
        sprites.flag(surface, square((words.left - 24, y), 48))
        if self._coin_worth > 1:
            worth = f"1 coin = {self._coin_worth}"
            draw_text(surface, worth, (_PROGRESS.left + 170, y), 24, MUTED)

    def _draw_moment(self, surface: Surface, moment: Moment) -> None:
        flip, stake = self.narrator.flip(moment), moment.action or 0
        capital = moment.state
        won = stake if flip == "Heads" else 0
        draw_text(surface, str(capital), (_CAPITAL.centerx, 196), 96)
        kept = self._coins(capital - won)
        self._draw_stacks(surface, _CAPITAL, [_GOLD] * kept + [SKY] * (self._coins(capital) - kept))
        filled = math.ceil(_PROGRESS.width * capital / self.narrator.goal)
        draw_panel(surface, Rect(_PROGRESS.topleft, (filled, _PROGRESS.height)), BLUE, 8)

        staked = "-" if moment.action is None else str(stake)
        draw_text(surface, staked, (_STAKE.centerx, 196), 96, max_width=_STAKE.width - 24)
        face = square((_STAKE.centerx, 546), 150)
        sprites.coin_face(surface, face, _GOLD if won else LINE)
        draw_text(surface, flip or "?", face.center, 34 if flip else 64, INK)
        if flip:
            self._draw_stacks(surface, _STAKE, [SKY if won else LINE] * self._coins(stake))

    def _coins(self, amount: int) -> int:
        return math.ceil(amount / self._coin_worth)

    def _draw_stacks(self, surface: Surface, panel: Rect, coins: list[Colour]) -> None:
        pitch = _COIN.width + 4
        left = panel.centerx - pitch * math.ceil(len(coins) / _COINS_IN_A_STACK) // 2 + 2
        for number, colour in enumerate(coins):
            stack, level = divmod(number, _COINS_IN_A_STACK)
            corner = left + pitch * stack, _TABLE_TOP + 8 - round(0.4 * _COIN.height) * level
            sprites.stacked_coin(surface, _COIN.move_to(bottomleft=corner), colour)
