"""`python -m ginigrove`."""

from ginigrove.cli import main

if __name__ == "__main__":
    main()
