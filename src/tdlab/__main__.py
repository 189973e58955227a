"""`python -m tdlab` is the `tdlab` command."""

from tdlab.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
