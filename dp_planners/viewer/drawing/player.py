"""Frames as HTML with a slider. It needs no kernel and no network."""

import base64
import hashlib
import html
import io
import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import NamedTuple

from PIL import Image


class Frame(NamedTuple):
    image: Image.Image
    seconds: float
    caption: str


def player(frames: Sequence[Frame], title: str) -> str:
    """A fragment for a notebook. Where scripts may not run, it shows the first frame."""
    parts = [
        {"image": _address(image) if number else None, "seconds": seconds, "caption": caption}
        for number, (image, seconds, caption) in enumerate(frames)
    ]
    # With no "<" left, no caption can end the script.
    data, first = json.dumps(parts).replace("<", r"\u003c"), _address(frames[0].image)
    template = Template(files(__package__).joinpath("player.html").read_text(encoding="utf-8"))
    return template.substitute(
        key=hashlib.sha256((first + data).encode()).hexdigest()[:16],
        width=min(frames[0].image.width, 900),
        title=html.escape(title),
        caption=html.escape(frames[0].caption),
        first=first,
        last=len(frames) - 1,
        frames=data,
    )


def page(frames: Sequence[Frame], title: str) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{html.escape(title)}</title>\n{player(frames, title)}</html>\n"
    )


def _address(image: Image.Image) -> str:
    # A palette makes it a third of the size, which counts in a saved notebook.
    few = image.quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    few.save(buffer := io.BytesIO(), "PNG")
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
