"""Puts pictures and animations into files, and animations into a notebook."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from pygame import Surface

from dp_envs.rendering import palette, to_array
from dp_envs.rendering.palette import INK, WHITE, mix
from dp_envs.support.files import FilePath, check_writable, replacing
from dp_planners.viewer.content.notebook import in_notebook, show_html
from dp_planners.viewer.drawing import player
from dp_planners.viewer.drawing.player import Frame
from dp_planners.viewer.figures.colours import RAMP
from dp_planners.viewer.figures.page import VECTOR_SUFFIXES, Page

_STILL_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff")
_MOVING_SUFFIXES = (".gif", ".webp", ".png", ".html")


def to_image(surface: Surface) -> Image.Image:
    return Image.fromarray(to_array(surface))


def check_path(path: FilePath, *, moving: bool) -> None:
    suffixes = _MOVING_SUFFIXES if moving else _STILL_SUFFIXES + VECTOR_SUFFIXES
    if Path(path).suffix.lower() not in suffixes:
        raise ValueError(f"cannot save {path}: its name must end in one of {', '.join(suffixes)}")
    check_writable(path)


def finished(page: Page, path: FilePath | None) -> Image.Image:
    """The page as an image. It is saved too if there is a path."""
    image = page.image()
    if path is not None:
        with replacing(path) as draft:
            if draft.suffix.lower() in VECTOR_SUFFIXES:
                page.save_vector(draft)
            else:
                image.save(draft)
    return image


def deliver(frames: Sequence[Frame], title: str, path: FilePath | None) -> None:
    """Write the frames if there is a path, and show them if there is a notebook."""
    if path is not None:
        with replacing(path) as draft:
            if Path(path).suffix.lower() == ".html":
                draft.write_text(player.page(frames, title), encoding="utf-8")
            else:
                _save_loop(frames, draft)
    if in_notebook():
        show_html(player.player(frames, title), f"{title}: {frames[-1].caption}")


def _save_loop(frames: Sequence[Frame], path: Path) -> None:
    images = [frame.image for frame in frames]
    if path.suffix.lower() == ".gif":
        colours = _shared_palette(images[0])
        images = [image.quantize(palette=colours, dither=Image.Dither.NONE) for image in images]
    durations = [round(1000 * frame.seconds) for frame in frames]
    timing = durations if len(images) > 1 else durations[0]
    images[0].save(path, save_all=True, append_images=images[1:], duration=timing, loop=0)


def _shared_palette(first: Image.Image) -> Image.Image:
    """One palette for all frames, so that none flickers and each is stored as a difference."""
    named = [colour for name, colour in vars(palette).items() if name.isupper()]
    tints = [mix(colour, other, 0.4) for colour in named for other in (WHITE, INK)]
    later = np.concatenate((named, tints, RAMP[::3]))
    present = first.quantize(256 - len(later), Image.Quantize.MAXCOVERAGE).getpalette() or []
    image = Image.new("P", (1, 1))
    image.putpalette([*later.ravel().tolist(), *present])
    return image
