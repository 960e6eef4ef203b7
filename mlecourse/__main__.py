"""Lets `python -m mlecourse` stand for the command."""

from .cli import main

raise SystemExit(main())
