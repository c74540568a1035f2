"""Turns surfaces into images, and images into files."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image
from pygame import Surface

from dp_envs.rendering import palette, to_array
from dp_envs.rendering.palette import INK, WHITE, mix
from dp_envs.support.files import FilePath, check_writable, replacing
from dp_planners.viewer.drawing.colours import RAMP

_STILL_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".pdf")
_MOVING_SUFFIXES = (".gif", ".webp", ".png")


def to_image(surface: Surface) -> Image.Image:
    return Image.fromarray(to_array(surface))


def check_path(path: FilePath, *, moving: bool) -> None:
    suffixes = _MOVING_SUFFIXES if moving else _STILL_SUFFIXES
    if Path(path).suffix.lower() not in suffixes:
        raise ValueError(f"cannot save {path}: its name must end in one of {', '.join(suffixes)}")
    check_writable(path)


def finished(surface: Surface, path: FilePath | None) -> Image.Image:
    """The surface as an image, which is saved too if there is a path."""
    image = to_image(surface)
    if path is not None:
        check_path(path, moving=False)
        with replacing(path) as draft:
            image.save(draft, title=Path(path).stem)  # or a PDF is titled after the draft
    return image


def save_animation(frames: Iterable[tuple[Image.Image, float]], path: FilePath) -> None:
    """Write a loop of (image, seconds) frames."""
    check_path(path, moving=True)
    images, durations, colours = [], [], None
    for image, seconds in frames:
        if Path(path).suffix.lower() == ".gif":
            colours = colours or _shared_palette(image)
            image = image.quantize(palette=colours, dither=Image.Dither.NONE)
        images.append(image)
        durations.append(round(1000 * seconds))
    with replacing(path) as draft:
        timing = durations if len(images) > 1 else durations[0]
        images[0].save(draft, save_all=True, append_images=images[1:], duration=timing, loop=0)


def _shared_palette(first: Image.Image) -> Image.Image:
    """One palette for all frames, so that none flickers and each is stored as a difference."""
    named = [colour for name, colour in vars(palette).items() if name.isupper()]
    tints = [mix(colour, other, 0.4) for colour in named for other in (WHITE, INK)]
    later = np.concatenate((named, tints, RAMP[::3]))
    present = first.quantize(256 - len(later), Image.Quantize.MAXCOVERAGE).getpalette() or []
    image = Image.new("P", (1, 1))
    image.putpalette([*later.ravel().tolist(), *present])
    return image
