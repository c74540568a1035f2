"""Any model, by its labels: the last step, and what each legal action would do next."""

from collections import defaultdict

from pygame import Rect, Surface

from dp_envs.layouts.moment import Moment
from dp_envs.narration.narrator import Narrator
from dp_envs.narration.wording import signed
from dp_envs.rendering.palette import BLUE, INK, LINE, MUTED, WHITE, Colour, readable_on
from dp_envs.rendering.scene import Scene
from dp_envs.rendering.shapes import draw_arrow, draw_panel
from dp_envs.rendering.text import draw_text

_BEFORE, _NOW = Rect(32, 84, 330, 150), Rect(598, 84, 330, 150)
_TABLE = Rect(32, 254, 896, 382)
_COLUMNS = (
    ("Legal action", 56, 230),
    ("Mean reward", 306, 170),
    ("Likeliest next state", 506, 400),
)
_MOST_LINES = 7


class PlainScene(Scene[Narrator]):
    """Any model: the last step, and what each legal action would do next.

    Args:
        narrator: Supplies the model and the names of its states and actions.
    """

    def _draw_scenery(self, surface: Surface) -> None:
        draw_panel(surface, _TABLE, WHITE)
        self._draw_line(surface, 0, [heading for heading, _, _ in _COLUMNS], MUTED)
        surface.fill(LINE, (_TABLE.left + 24, _TABLE.top + 53, _TABLE.width - 48, 2))

    def _draw_moment(self, surface: Surface, moment: Moment) -> None:
        if moment.previous_state is None or moment.action is None:
            self._draw_state(surface, _BEFORE.union(_NOW), "State", moment.state, BLUE)
        else:
            self._draw_state(surface, _BEFORE, "From state", moment.previous_state, WHITE)
            self._draw_state(surface, _NOW, "To state", moment.state, BLUE)
            draw_text(surface, "Action", (self.stage.centerx, _NOW.top + 32), 26, MUTED)
            name = self.narrator.action_name(moment.action)
            draw_text(surface, name, (self.stage.centerx, 156), 32, max_width=212)
            draw_arrow(surface, (_BEFORE.right + 24, 200), (_NOW.left - 24, 200), INK, 12)
        if moment.terminated:
            draw_text(surface, "The episode is over", _TABLE.center, 36, MUTED)
            return
        actions = self.narrator.legal_actions(moment.state)
        shown = actions if len(actions) <= _MOST_LINES else actions[: _MOST_LINES - 1]
        for line, action in enumerate(shown, 1):
            self._draw_line(surface, line, self._prospect(moment.state, action), INK)
        if left_out := len(actions) - len(shown):
            self._draw_line(surface, _MOST_LINES, [f"and {left_out:,} more", "", ""], MUTED)

    def _draw_state(
        self, surface: Surface, card: Rect, heading: str, state: int, colour: Colour
    ) -> None:
        label, ink = self.narrator.state_name(state), readable_on(colour)
        draw_panel(surface, card, colour)
        draw_text(surface, heading, (card.centerx, card.top + 32), 26, ink)
        draw_text(surface, label, (card.centerx, card.top + 94), 48, ink, max_width=card.w - 28)

    def _draw_line(self, surface: Surface, line: int, cells: list[str], colour: Colour) -> None:
        y = _TABLE.top + 30 + 46 * line
        for words, (_, x, width) in zip(cells, _COLUMNS, strict=True):
            draw_text(surface, words, (x, y), 26, colour, anchor="midleft", max_width=width)

    def _prospect(self, state: int, action: int) -> list[str]:
        mdp = self.narrator.mdp
        chances: dict[int, float] = defaultdict(float)
        mean = 0.0
        for probability, next_state, reward, _ in mdp.P[state][action]:
            chances[next_state] += probability
            mean += probability * reward
        likeliest = max(chances, key=chances.__getitem__)
        outlook = f"{100 * chances[likeliest]:.3g}% to {self.narrator.state_name(likeliest)}"
        return [self.narrator.action_name(action), signed(mean), outlook]
