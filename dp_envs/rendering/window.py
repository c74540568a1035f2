"""A window on the screen. Any number may be open, and each gets only its own events."""

import os
import sys
import time
from collections import deque
from collections.abc import Callable
from weakref import WeakSet

import pygame
from pygame import Event, Rect, Surface, Vector2

from dp_envs.rendering.canvas import Canvas, scale_of
from dp_envs.rendering.palette import INK

_POLL_SECONDS = 0.01
_DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")
_MOST_UNREAD_EVENTS = 1000
_open_windows: "WeakSet[Window]" = WeakSet()


def has_display() -> bool:
    """Whether a window would be seen. Without a display, SDL opens an invisible one."""
    # Asked to look for a display that is not there, SDL complains on standard error.
    if sys.platform == "linux" and not any(map(os.environ.get, _DISPLAY_VARIABLES)):
        return False
    try:
        _start_video()
    except pygame.error:
        return False
    return pygame.display.get_driver() not in ("dummy", "offscreen")


class Window:
    """Call `paint` or draw on `surface`, then call `show`. Esc and the close button close it.

    The user may resize it, or press F for the full screen. What `paint` drew is then drawn again,
    sharp; anything else is scaled to fit. The pointer's positions are in the units of `size`.

    Args:
        size: The picture's width and height.
        title: What the window's bar says.
    """

    def __init__(self, size: tuple[int, int], title: str) -> None:
        self.surface = Surface(size, depth=32)
        self._picture = Rect((0, 0), size)
        self._painter: Callable[[Surface], object] | None = None
        self._title, self._full_screen = title, False
        self._native: pygame.Window | None = self._open_native()
        self._unread: deque[Event] = deque(maxlen=_MOST_UNREAD_EVENTS)
        _open_windows.add(self)

    @property
    def closed(self) -> bool:
        """Whether the user or `close` has closed it."""
        return self not in _open_windows

    def paint(self, painter: Callable[[Surface], object]) -> None:
        """Have `painter` draw on `surface` with this package's parts, at the window's own scale."""
        self._painter = painter
        if (scale := self._scale()) != scale_of(self.surface):
            self.surface = Canvas(self._picture.size, scale)
        painter(self.surface)

    def show(self, seconds: float = 0.0) -> None:
        """Put `surface` on the screen, and keep it there for `seconds` unless it is closed."""
        deadline = time.monotonic() + seconds
        _deliver_events()
        self._present()
        self.wait(deadline - time.monotonic())

    def wait(self, seconds: float) -> None:
        """Let `seconds` pass, unless the window is closed."""
        deadline = time.monotonic() + seconds
        while not self.closed and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, _POLL_SECONDS))
            _deliver_events()

    def events(self) -> list[Event]:
        """The events since the last call, among them any that were posted to no window."""
        _deliver_events()
        return [self._unread.popleft() for _ in range(len(self._unread))]

    def close(self) -> None:
        """Close this window alone. pygame stays up, since others may be using it."""
        _open_windows.discard(self)
        self._drop_native()

    def _open_native(self) -> pygame.Window:
        _start_video()
        pygame.register_quit(_drop_natives)
        picture = self._picture
        desktop = Rect((0, 0), pygame.display.get_desktop_sizes()[0])
        size = picture.size if desktop.contains(picture) else picture.fit(desktop).size
        self._full_screen = False
        return pygame.Window(self._title, size, resizable=True)

    def _drop_native(self) -> None:
        if self._native is not None:
            self._native.destroy()
            self._native = None

    def _scale(self) -> float:
        if self._native is None or not pygame.display.get_init():
            return scale_of(self.surface)
        width, height = self._native.size
        return min(width / self._picture.width, height / self._picture.height)

    def _present(self) -> None:
        if not self.closed:
            self._native = self._native or self._open_native()
            if self._painter is not None and self._scale() != scale_of(self.surface):
                self.paint(self._painter)
            screen, picture = self._native.get_surface(), self.surface
            if self._scale() != scale_of(picture):
                picture = pygame.transform.smoothscale_by(picture, self._scale())
            screen.fill(INK)
            screen.blit(picture, picture.get_rect(center=screen.get_rect().center))
            self._native.flip()

    def _switch_full_screen(self) -> None:
        if self._native is not None:
            self._full_screen = not self._full_screen
            if self._full_screen:
                self._native.set_fullscreen(desktop=True)
            else:
                self._native.set_windowed()

    def _on_surface(self, event: Event) -> Event:
        if not (hasattr(event, "pos") and (native := getattr(event, "window", None))):
            return event
        place = self._picture.fit(Rect((0, 0), native.size))
        x, y = (Vector2(event.pos) - place.topleft) * self._picture.width / max(place.width, 1)
        return Event(event.type, event.dict | {"pos": (int(x), int(y))})

    def _receive(self, event: Event) -> None:
        key = event.key if event.type == pygame.KEYDOWN else None
        if key == pygame.K_ESCAPE or event.type in (pygame.WINDOWCLOSE, pygame.QUIT):
            self.close()
        elif key in (pygame.K_f, pygame.K_F11):
            self._switch_full_screen()
        elif event.type in (pygame.WINDOWEXPOSED, pygame.WINDOWSIZECHANGED):
            self._present()
        else:
            self._unread.append(self._on_surface(event))


def _start_video() -> None:
    # SDL would turn SIGTERM into a request to close the window, and the process would live on.
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    pygame.display.init()


def _drop_natives() -> None:
    """Gymnasium's own environments quit pygame as they close. Ours reopen when next shown."""
    for window in _open_windows:
        window._drop_native()


def _deliver_events() -> None:
    """pygame has one queue for all windows, so whoever reads it sorts it for the rest."""
    if not pygame.display.get_init():
        _drop_natives()
        return
    for event in pygame.event.get():
        for window in list(_open_windows):
            # An event that names no window is for all. One left by a closed window names None.
            if not hasattr(event, "window") or event.window is window._native:
                window._receive(event)
