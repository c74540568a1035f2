"""The robot on a grid: in its room, and in the small grid."""

from collections.abc import Callable

import numpy as np
from pygame import Rect, Surface

from dp_envs.layouts.grid import Cell, Move
from dp_envs.layouts.moment import Moment
from dp_envs.narration import GridNarrator, RoomNarrator, signed
from dp_envs.rendering import sprites
from dp_envs.rendering.grid import Grid
from dp_envs.rendering.palette import BLUE, GREEN, INK, MUTED, SKY, SLATE, VERMILION, WHITE, mix
from dp_envs.rendering.scene import Scene, Teller
from dp_envs.rendering.shapes import draw_panel, square
from dp_envs.rendering.text import draw_text

Sprite = Callable[[Surface, Rect], None]

CELL_SPRITES: dict[Cell, Sprite] = {
    Cell.OBSTACLE: sprites.obstacle,
    Cell.START: sprites.start,
    Cell.CHARGER: sprites.charger,
    Cell.RUBBISH: sprites.rubbish,
}
_CELL_COLOURS = {
    Cell.OBSTACLE: SLATE,
    Cell.START: SKY,
    Cell.CHARGER: GREEN,
    Cell.RUBBISH: VERMILION,
}
_SMALLEST_SPRITE = 16
_MARKER_SIZE = 36
_MOST_MARKERS = 20


class GridScene(Scene[Teller]):
    """A robot on `grid`, with a legend beside it."""

    def __init__(self, narrator: Teller, shape: tuple[int, int]) -> None:
        super().__init__(narrator)
        self.grid = Grid(shape, Rect(44, 84, 624, 546))

    def _draw_floor(self, surface: Surface) -> None:
        draw_panel(surface, self.grid.rect.inflate(12, 12), INK, 8)
        surface.fill(WHITE, self.grid.rect)

    def _draw_legend(self, surface: Surface, entries: list[tuple[Sprite, str, str]]) -> None:
        for number, (draw, name, note) in enumerate(entries):
            y = self.stage.centery + 104 * number - 52 * (len(entries) - 1)
            draw(surface, square((740, y), 80))
            draw_text(surface, name, (792, y - 16 * bool(note)), 28, anchor="midleft")
            draw_text(surface, note, (792, y + 18), 26, MUTED, anchor="midleft", max_width=150)

    def _place(self, surface: Surface, state: int) -> Rect:
        """Where a sprite goes: its cell, or a ring drawn here if the cell is too small to see."""
        cell = self.grid.cell_rect(state)
        if self.grid.cell_size >= _SMALLEST_SPRITE:
            return cell
        sprites.ring(surface, square(cell.center, _MARKER_SIZE), INK)
        return square(cell.center, _MARKER_SIZE - 8)

    def _draw_robot(self, surface: Surface, moment: Moment, on_goal: bool, collided: bool) -> None:
        place = self._place(surface, moment.state)
        if collided:
            sprites.burst(surface, place)
            place = place.scale_by(0.7)
        elif on_goal and self.grid.cell_size >= _SMALLEST_SPRITE:
            # Smaller and in a corner, so that what it has reached still shows.
            place = place.scale_by(0.62).move_to(bottomright=place.bottomright)
            sprites.ring(surface, place, BLUE)
            place = place.scale_by(0.8)
        sprites.robot(surface, place, None if moment.action is None else Move(moment.action))


class RoomScene(GridScene[RoomNarrator]):
    def __init__(self, narrator: RoomNarrator) -> None:
        super().__init__(narrator, narrator.room.shape)

    def draw_furniture(self, surface: Surface) -> None:
        """Draw the sprites of the room's cells. Among tiny cells, only a few goals get one."""
        tiny = self.grid.cell_size < _SMALLEST_SPRITE
        for cell, draw in CELL_SPRITES.items():
            states = np.flatnonzero(self.narrator.room.holds(cell))
            if not tiny or (cell is not Cell.OBSTACLE and len(states) <= _MOST_MARKERS):
                for state in states.tolist():
                    draw(surface, self._place(surface, state))

    def _draw_scenery(self, surface: Surface) -> None:
        room, rewards = self.narrator.room, self.narrator.cell_rewards
        colours = np.full((self.grid.rows * self.grid.columns, 3), 255, np.uint8)
        tint = 0.0 if self.grid.cell_size < _SMALLEST_SPRITE else 0.85
        for cell, colour in _CELL_COLOURS.items():
            colours[room.holds(cell)] = mix(colour, WHITE, tint)
        self._draw_floor(surface)
        self.grid.fill(surface, colours)
        self.grid.draw_lines(surface)
        self.draw_furniture(surface)
        cost = self.narrator.step_cost
        entries: list[tuple[Sprite, str, str]] = [
            (sprites.robot, "Robot", f"{signed(-cost)} a step" if cost else "")
        ]
        entries += [
            (draw, cell.name.title(), signed(rewards[cell]) if cell in rewards else "")
            for cell, draw in reversed(CELL_SPRITES.items())
            if room.holds(cell).any()
        ]
        self._draw_legend(surface, entries)

    def _draw_moment(self, surface: Surface, moment: Moment) -> None:
        on_goal = self.narrator.room.cell_at(moment.state) in (Cell.CHARGER, Cell.RUBBISH)
        self._draw_robot(surface, moment, on_goal, self.narrator.collided(moment))


class SmallGridScene(GridScene[GridNarrator]):
    def __init__(self, narrator: GridNarrator) -> None:
        super().__init__(narrator, (narrator.size, narrator.size))
        self._goals = (0, narrator.size**2 - 1)

    def draw_furniture(self, surface: Surface) -> None:
        for state in self._goals:
            sprites.flag(surface, self._place(surface, state))

    def _draw_scenery(self, surface: Surface) -> None:
        self._draw_floor(surface)
        for state in self._goals:
            surface.fill(mix(GREEN, WHITE, 0.85), self.grid.cell_rect(state))
        self.grid.draw_lines(surface)
        self.draw_furniture(surface)
        _, _, reward, _ = self.narrator.mdp.P[1][Move.UP][0]
        robot = (sprites.robot, "Robot", f"{signed(reward)} a step")
        self._draw_legend(surface, [robot, (sprites.flag, "Goal", "")])

    def _draw_moment(self, surface: Surface, moment: Moment) -> None:
        self._draw_robot(surface, moment, moment.state in self._goals, collided=False)
