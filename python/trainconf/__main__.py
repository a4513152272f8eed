"""`python -m trainconf`."""

import sys

from trainconf.cli import main

if __name__ == "__main__":
    sys.exit(main())
