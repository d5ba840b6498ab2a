"""Imports Matplotlib whatever MPLBACKEND says.

Jupyter hands that variable to every program that it starts, and Matplotlib refuses to load where
the backend that it names is not installed. Our figures need no backend.
"""

import os
import sys
from contextlib import suppress

if "matplotlib" not in sys.modules and (_backend := os.environ.pop("MPLBACKEND", "")):
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = _backend
    with suppress(ValueError):  # the user's own plots still get it, if it is there
        matplotlib.rcParams["backend"] = _backend
