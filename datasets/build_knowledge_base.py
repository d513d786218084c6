"""Build a knowledge base from a directory of tables."""

import sys

from metaml.cli import main

if __name__ == "__main__":
    sys.exit(main(["knowledge", "build", *sys.argv[1:]]))
