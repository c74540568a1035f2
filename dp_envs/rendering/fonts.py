"""Finds, among the system's fonts, one that has a given letter."""

import logging
from contextlib import suppress
from functools import cache
from pathlib import Path

# The files of plain sans-serif faces with Chinese, Japanese or Korean, on Linux, macOS and Windows.
_PREFERRED = (
    "notosanscjk-regular",
    "notosanscjksc-regular",
    "sourcehansans-regular",
    "pingfang",
    "hiragino sans gb",
    "applesdgothicneo",
    "msyh.",
    "yugothr",
    "malgun.",
    "wqy",
    "notosans",
)


@cache
def font_with(letter: str) -> str | None:
    """The file of a font with this letter: matplotlib's own if it will do, as for arrows."""
    import matplotlib

    own = str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))
    if _has(own, letter):
        return own
    found = next((path for path in _system_fonts() if _has(path, letter)), None)
    if found is None:
        _say_what_to_install()
    return found


@cache
def _system_fonts() -> list[str]:
    # Not matplotlib's own list, which never hears of a font that is installed after it was made.
    from matplotlib.font_manager import findSystemFonts

    def rank(path: str) -> tuple[int, str]:
        name = Path(path).name.lower()
        places = (place for place, start in enumerate(_PREFERRED) if name.startswith(start))
        return next(places, len(_PREFERRED)), name

    # A font of last resort has a box for every letter.
    return sorted((path for path in findSystemFonts() if "LastResort" not in path), key=rank)


def _has(path: str, letter: str) -> bool:
    from matplotlib.font_manager import get_font

    with suppress(OSError, RuntimeError):  # A file that FreeType cannot read.
        font = get_font(path)
        return bool(font.scalable and font.get_char_index(ord(letter)))
    return False


@cache
def _say_what_to_install() -> None:
    logging.getLogger(__name__).warning(
        "No font on this system has some letters of a label, so they are drawn as boxes. For "
        "Chinese, Japanese and Korean, install Noto Sans CJK: on Debian, Ubuntu and Colab, "
        "apt install fonts-noto-cjk. Then start Python again."
    )
