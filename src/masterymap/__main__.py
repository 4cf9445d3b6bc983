"""`python -m masterymap`."""

from masterymap.cli.main import main

main()
