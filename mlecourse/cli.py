"""The `mlecourse` command: reads the arguments and hands over."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mlecourse", description="A Jupyter course on maximum likelihood."
    )
    commands = parser.add_subparsers(dest="command", required=True)

    lab = commands.add_parser(
        "lab",
        help="open the course in JupyterLab",
        usage="mlecourse lab [DIR] [--solutions] [--copy-only] [JupyterLab's options]",
        description="Open your copy of the course, which is kept in DIR, in JupyterLab. "
        "DIR is by default the checkout or, outside one, my-course.",
        allow_abbrev=False,
    )
    lab.add_argument("--solutions", action="store_true", help="copy the worked solutions too")
    lab.add_argument("--copy-only", action="store_true", help="do not start JupyterLab")
    lab.set_defaults(run=_lab)

    return parser


def _lab(args: argparse.Namespace) -> None:
    from .lab import open_course

    open_course(args.others, args.solutions, args.copy_only)


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args, others = parser.parse_known_args(argv)
    if others and args.command != "lab":
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    args.others = others
    try:
        args.run(args)
    except (ValueError, OSError) as error:
        print(f"mlecourse {args.command}: {error}", file=sys.stderr)
        return 1
    return 0
