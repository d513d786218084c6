"""`python -m metaml`."""

import sys

from metaml.cli import main

if __name__ == "__main__":
    sys.exit(main())
