"""`python -m dp_planners` is the command `dp-gym`."""

import sys

from dp_planners.cli import main

if __name__ == "__main__":
    sys.exit(main())
