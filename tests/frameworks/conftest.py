import os

from tests.frameworks.quiet import QUIET

os.environ.update(QUIET)  # before the test modules import a framework
