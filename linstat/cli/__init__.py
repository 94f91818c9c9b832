"""The command line. Its modules import the numerical libraries only once a command runs."""

from linstat.cli.app import main

__all__ = ["main"]
