"""Starts the command line that is inside the package."""

import os
import sys
from pathlib import Path


def main() -> None:
    prefix = Path(__file__).parent
    if sys.argv[1:] == ["--prefix"]:  # For CMake and pkg-config.
        print(prefix)
    else:
        os.execv(prefix / "bin/hipkiln", ["hipkiln", *sys.argv[1:]])


if __name__ == "__main__":
    main()
