"""The command `dp-gym`. It parses and prints; the library does the work."""

import io
import os
import sys
import traceback
from collections.abc import Sequence

from dp_planners.cli.arguments import build_parser
from dp_planners.errors import NotConvergedError
from dp_planners.planners.registry import loaded_packages

_MISTAKE, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        parser = build_parser()
        options = parser.parse_args(arguments)
        if options.command is None:
            parser.print_help()
        else:
            options.run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except Exception as error:
        message = _one_line(error)
        if (place := _place_in_plugin(error)) is not None:
            message = f"a plugin raised {type(error).__name__} at {place}: {message}"
        elif not _explains_itself(error):
            raise
        print(f"dp-gym: {message}", file=sys.stderr)
        return _MISTAKE
    return 0


def _explains_itself(error: Exception) -> bool:
    cannot_draw = isinstance(error, ImportError) and error.name == "pygame"
    return cannot_draw or isinstance(error, ValueError | OSError | MemoryError | NotConvergedError)


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).split()) or type(error).__name__


def _place_in_plugin(error: Exception) -> str | None:
    """The last line of a plugin's package that the error passed through, if there is one."""
    plugins = loaded_packages - {"dp_planners"}
    places = [
        f"{frame.f_code.co_filename}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] in plugins
    ]
    return places[-1] if places else None
