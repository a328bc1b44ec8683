"""`python -m flows.cli` is the `evenhand` command."""

import sys

from flows.cli import start

sys.exit(start())
