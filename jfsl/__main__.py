"""`python -m jfsl` is the `jfsl` command."""

from jfsl.cli.main import main

main()
