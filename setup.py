"""The templates stand beside the package and ship inside it, which pyproject.toml's discovery can't say."""

from setuptools import find_packages, setup

setup(packages=[*find_packages(include=["linstat*"]), "linstat.templates"])
