"""`python -m linstat` is the command `linstat`."""

from linstat.cli import main

if __name__ == "__main__":
    main()
