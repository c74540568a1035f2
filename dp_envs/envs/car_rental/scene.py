"""Two lots with their cars, the night's move between them and the day's business."""

import math

from pygame import Rect, Surface

from dp_envs.envs.car_rental.words import RentalNarrator
from dp_envs.layouts.moment import Moment
from dp_envs.narration.wording import counted
from dp_envs.rendering import Scene, draw_arrow, draw_panel, draw_text, sprites
from dp_envs.rendering.palette import INK, LINE, MUTED, ORANGE, SKY, SLATE, WHITE, mix

_LOTS = Rect(32, 140, 356, 372), Rect(572, 140, 356, 372)
_COLOURS = SKY, ORANGE
_ROAD = Rect(388, 284, 184, 84)
_CAR_ASPECT = 5 / 3
_WIDEST_BAY = 165
_FIGURES = ("requests", "rentals", "returns")


class RentalScene(Scene[RentalNarrator]):
    def __init__(self, narrator: RentalNarrator) -> None:
        super().__init__(narrator)
        self._bays = [_bays(lot.inflate(-20, -20), narrator.max_cars) for lot in _LOTS]

    def _draw_scenery(self, surface: Surface) -> None:
        surface.fill(SLATE, _ROAD)
        for x in range(_ROAD.left + 8, _ROAD.right - 8, 36):
            surface.fill(LINE, (x, _ROAD.centery - 2, 22, 4))
        for name, lot, bays in zip("AB", _LOTS, self._bays, strict=True):
            draw_text(surface, f"Lot {name}", (lot.left + 4, 110), 32, anchor="midleft")
            draw_panel(surface, lot, SLATE)
            for bay in bays:
                draw_panel(surface, bay, mix(SLATE, WHITE, 0.16), bay.height // 8)
            for figure, tile in zip(_FIGURES, _tiles(lot), strict=True):
                draw_panel(surface, tile, WHITE)
                draw_text(surface, figure, (tile.centerx, tile.bottom - 24), 22, MUTED)

    def _draw_moment(self, surface: Surface, moment: Moment) -> None:
        for number, cars in enumerate(self.narrator.cars(moment.state)):
            lot, day = _LOTS[number], self.narrator.day(moment, number)
            draw_text(surface, counted(cars, "car"), (lot.right - 4, 110), 36, anchor="midright")
            for bay in self._bays[number][:cars]:
                width = round(0.92 * min(bay.width, bay.height * _CAR_ASPECT))
                place = Rect(0, 0, width, width / _CAR_ASPECT).move_to(center=bay.center)
                sprites.car(surface, place, _COLOURS[number])
            for figure, tile in zip(_FIGURES, _tiles(lot), strict=True):
                count, centre = str(day.get(figure, "-")), (tile.centerx, tile.top + 38)
                draw_text(
                    surface, count, centre, 44 if len(count) < 5 else 30, max_width=tile.width - 4
                )
        if moment.action is not None:
            self._draw_move(surface, self.narrator.moved(moment))

    def _draw_move(self, surface: Surface, moved: int) -> None:
        x = _ROAD.centerx
        draw_text(surface, "overnight", (x, 206), 24, MUTED)
        words = counted(abs(moved), "car") if moved else "no move"
        draw_text(surface, words, (x, 248), 36, max_width=_ROAD.width - 20)
        if moved:
            from_b = moved > 0
            place = Rect(0, 0, 110, 66).move_to(center=_ROAD.center)
            sprites.car(surface, place, _COLOURS[from_b], from_b)
            reach = -64 if from_b else 64
            draw_arrow(surface, (x - reach, 408), (x + reach, 408), INK, 16)


def _tiles(lot: Rect) -> list[Rect]:
    return [Rect(lot.left + 122 * number, 528, 112, 108) for number in range(len(_FIGURES))]


def _bays(area: Rect, count: int) -> list[Rect]:
    """Parking bays in rows, in the arrangement that makes the cars largest."""

    def car_width(columns: int) -> float:
        return min(area.width / columns, area.height / math.ceil(count / columns) * _CAR_ASPECT)

    columns = max(range(1, count + 1), key=car_width)
    rows = math.ceil(count / columns)
    width = min(area.width // columns, _WIDEST_BAY)
    height = min(area.height // rows, _WIDEST_BAY * 3 // 4)
    block = Rect(0, 0, width * columns, height * rows).move_to(center=area.center)
    first = Rect(block.topleft, (width, height)).inflate((-2 * round(height / 24),) * 2)
    return [first.move(bay % columns * width, bay // columns * height) for bay in range(count)]
