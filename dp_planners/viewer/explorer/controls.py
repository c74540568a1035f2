"""The keys and the mouse, and the part of the picture that they have chosen."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pygame
from pygame import Event, Rect

from dp_envs import Cell, Move
from dp_envs.layouts.layout import GridLayout
from dp_envs.rendering.shapes import Point
from dp_planners.errors import NotConvergedError
from dp_planners.viewer.content.choices import sweeps_q
from dp_planners.viewer.drawing.panel import BoardPanel, Panel
from dp_planners.viewer.drawing.view import panels
from dp_planners.viewer.explorer.session import Editable, Session
from dp_planners.viewer.explorer.walk import Walk

SIZE = (1280, 720)
VIEW = Rect(16, 82, 796, 556)
SIDE = Rect(824, 82, 440, 556)

_MOVES = {
    pygame.K_UP: Move.UP,
    pygame.K_DOWN: Move.DOWN,
    pygame.K_LEFT: Move.LEFT,
    pygame.K_RIGHT: Move.RIGHT,
}
_TOOLS = (Cell.OBSTACLE, Cell.RUBBISH, Cell.CHARGER, Cell.START)
_CLOSEST_SPAN = 4
_SCROLL_LINES = 3


class Binding(NamedTuple):
    keys: str
    meaning: str
    actions: dict[int, Callable[[], object]]
    active: bool = False


class Controls:
    def __init__(self, session: Session, *, q: bool) -> None:
        self.session, self.q = session, q
        self.selected: int | None = None
        self.tool: Cell | None = None
        self.message = ""
        self.wide = False
        """Whether the picture also takes the place of the side panel."""
        self.scroll = 0
        """How many lines of the backup are above the top."""
        self.focus = int(session.mdp.start.argmax())
        self.span: int | None = None
        self._pointer: Point = VIEW.center
        self._painting: Cell | None = None

    def panels(self) -> list[Panel]:
        walk = self.session.walk
        focus = self.focus if walk is None else walk.moment.state
        area = VIEW.union(SIDE) if self.wide else VIEW
        return panels(self.session.mdp.layout, area, q=self.q, focus=focus, span=self.span)

    def bindings(self) -> list[Binding]:
        """The keys that work now. The screen lists these very ones."""
        session, walk = self.session, self.session.walk
        show_q = Binding("Q", "show V or Q", {pygame.K_q: self._switch_view})
        roll = Binding("R", "roll out", {pygame.K_r: lambda: self._start_walk(by_hand=False)})
        window = [
            Binding("W", "wide", {pygame.K_w: self._switch_width}, self.wide),
            Binding("F", "full screen", {}),
            Binding("Esc", "quit", {}),
        ]
        if walk is not None and walk.by_hand:
            again = Binding(
                "N", "new episode", {pygame.K_n: lambda: self._start_walk(by_hand=True)}
            )
            leave = Binding("K", "back to planning", {pygame.K_k: lambda: session.step(0)})
            return [*self._playing(walk), again, leave, roll, show_q, *window]
        grid = isinstance(session.mdp.layout, GridLayout)
        return [
            _two_way("Left Right", "step", pygame.K_LEFT, pygame.K_RIGHT, session.step),
            Binding("Space", "run, pause", {pygame.K_SPACE: session.run_or_pause}, session.running),
            _two_way("Down Up", "speed", pygame.K_DOWN, pygame.K_UP, session.change_speed),
            Binding("Home", "restart", {pygame.K_HOME: lambda: session.go_to(0)}),
            Binding("End", "finish", {pygame.K_END: lambda: session.go_to(math.inf)}),
            show_q,
            Binding("P", "planner", {pygame.K_p: lambda: session.change_planner(1)}),
            Binding("O", "sweep V or Q", {pygame.K_o: self._switch_table}),
            Binding("I", "in place or synchronous", {pygame.K_i: session.switch_order}),
            _two_way("G H", "gamma down, up", pygame.K_g, pygame.K_h, session.change_gamma),
            roll,
            Binding("K", "play by keyboard", {pygame.K_k: lambda: self._start_walk(by_hand=True)}),
            Binding("Click", "select" if self.tool is None else "place or remove", {}),
            Binding("Wheel", "zoom, scroll" if grid else "scroll", {}),
            *self._editing(),
            *window,
        ]

    def handle(self, event: Event) -> None:
        try:
            self._dispatch(event)
        except (ValueError, OSError, NotConvergedError) as error:
            self.message = str(error)

    def _dispatch(self, event: Event) -> None:
        self._pointer = getattr(event, "pos", self._pointer)
        if event.type == pygame.KEYDOWN:
            self.message = ""
            for binding in self.bindings():
                if event.key in binding.actions:
                    binding.actions[event.key]()
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button <= pygame.BUTTON_RIGHT:
            self._click(editing=event.button == pygame.BUTTON_LEFT)
        elif event.type == pygame.MOUSEBUTTONUP:
            self._painting = None
        elif event.type == pygame.MOUSEMOTION:
            self._paint()
        elif event.type == pygame.MOUSEWHEEL and event.y:
            self._turn_wheel(1 if event.y > 0 else -1)

    def _points_at_side(self) -> bool:
        return not self.wide and SIDE.collidepoint(self._pointer)

    def _state_under_pointer(self) -> int | None:
        found = (panel.state_at(self._pointer) for panel in self.panels())
        return next((state for state in found if state is not None), None)

    def _click(self, *, editing: bool) -> None:
        state, self.message = self._state_under_pointer(), ""
        if editing and self.tool is not None and state is not None:
            there = self.session.robot().room.cell_at(state)
            self._painting = Cell.FLOOR if there is self.tool else self.tool
            self._paint()
        elif not self._points_at_side():
            self.selected, self.scroll = None if state == self.selected else state, 0
            if walk := self.session.walk:
                self.session.walk = walk if walk.by_hand and not walk.over else None
            if state is not None and self.span is None:
                self.focus = state

    def _paint(self) -> None:
        if self._painting is not None and (state := self._state_under_pointer()) is not None:
            self.session.place(state, self._painting)

    def _turn_wheel(self, direction: int) -> None:
        layout = self.session.mdp.layout
        if self._points_at_side():
            self.scroll = max(self.scroll - direction * _SCROLL_LINES, 0)
        elif isinstance(layout, GridLayout):
            self._zoom(layout, direction)
        else:
            self.focus = min(max(self.focus - direction * 8, 0), len(layout.states) - 1)

    def _zoom(self, layout: GridLayout, direction: int) -> None:
        """Keep the cell that is under the pointer there."""
        state, whole, cells = self._state_under_pointer(), max(layout.shape), layout.cells()
        span = max(round((self.span or whole) / 1.5**direction), _CLOSEST_SPAN)
        self.span = span if span < whole else None
        if state is None:
            return
        (panel,) = self.panels()
        assert isinstance(panel, BoardPanel)
        place = panel.grid.state_at(Rect(self._pointer, (1, 1)).clamp(panel.grid.rect).topleft)
        first = np.argwhere(cells == state)[0] - divmod(place or 0, panel.grid.columns)
        middle = np.clip(first + span // 2, 0, np.array(layout.shape) - 1)
        self.focus = int(cells[tuple(middle)])

    def _switch_view(self) -> None:
        self.q = not self.q

    def _switch_width(self) -> None:
        self.wide = not self.wide

    def _switch_table(self) -> None:
        self.session.switch_table()
        self.q = sweeps_q(self.session.planner)

    def _start_walk(self, *, by_hand: bool) -> None:
        self.session.start_walk(self.selected, by_hand=by_hand)

    def _editing(self) -> list[Binding]:
        if not isinstance(self.session.env, Editable):
            return []

        def tool(number: int, cell: Cell) -> Binding:
            def pick() -> None:
                self.tool = None if self.tool is cell else cell

            keys: dict[int, Callable[[], object]] = {pygame.K_0 + number: pick}
            return Binding(str(number), cell.name.lower(), keys, self.tool is cell)

        def save() -> None:
            self.message = f"Saved the room as {self.session.save_room()}"

        tools = [tool(number, cell) for number, cell in enumerate(_TOOLS, 1)]
        return [*tools, Binding("S", "save the room", {pygame.K_s: save})]

    def _playing(self, walk: Walk) -> list[Binding]:
        layout = self.session.mdp.layout

        def take(action: int) -> None:
            if walk.over:
                raise ValueError("The episode is over: press N for a new one")
            if action not in walk.legal:
                raise ValueError(f"The move {layout.action_name(action)} is not legal here")
            walk.take(action)

        if not isinstance(layout, GridLayout):
            return [
                _two_way("Left Right", "choose", pygame.K_LEFT, pygame.K_RIGHT, walk.choose),
                Binding("Enter", "take the action", {pygame.K_RETURN: lambda: take(walk.choice)}),
            ]
        moves = {key: partial(take, layout.moves.index(move)) for key, move in _MOVES.items()}
        return [Binding("Arrows", "move", dict(moves))]


def _two_way(keys: str, meaning: str, less: int, more: int, act: Callable[[int], None]) -> Binding:
    return Binding(keys, meaning, {less: partial(act, -1), more: partial(act, 1)})
