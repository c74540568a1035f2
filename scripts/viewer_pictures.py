"""Draw the pictures in docs/viewer.md."""

import math
from pathlib import Path

from PIL import Image

import dp_planners as dp
from dp_envs.rendering.canvas import Canvas
from dp_planners.viewer.drawing.images import to_image
from dp_planners.viewer.explorer.controls import SIZE
from dp_planners.viewer.explorer.screen import draw_screen
from dp_planners.viewer.explorer.session import Session
from dp_planners.viewer.explorer.window import Explorer

FOLDER = Path(__file__).resolve().parent.parent / "docs" / "images"


def explorer() -> Image.Image:
    shown = Explorer(Session("SweepRobotStochastic-v0", "value_iteration", {}))
    shown.controls.selected = 7
    shown.session.go_to(math.inf)
    while shown.session.planning.busy:
        shown.update(0)
    shown.close()
    draw_screen(shown.controls, surface := Canvas(SIZE))
    return to_image(surface)


def main() -> None:
    pictures = {
        "explorer": explorer(),
        "robot_q": dp.plot("SweepRobot-v0", q=True),
        "blackjack": dp.plot("Blackjack-v1"),
        "gambler_plan": dp.plot("CoinGambler-v0"),
        "rental_policies": dp.plot_policies("CarRental-v0"),
    }
    for name, picture in pictures.items():
        picture.save(path := FOLDER / f"{name}.png", optimize=True)
        print(path)


if __name__ == "__main__":
    main()
