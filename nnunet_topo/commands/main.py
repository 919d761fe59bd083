"""The entry point."""

import argparse
import sys
from collections.abc import Sequence

from nnunet_topo.commands import compare, demo, evaluate, export, import_vesuvius, inspect, plan, repair, tune_repair
from nnunet_topo.errors import InputError

_COMMANDS = (demo, inspect, plan, evaluate, compare, tune_repair, repair, export, import_vesuvius)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="nnunet-topo", description="Topology tools for nnU-Net v2.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in _COMMANDS:
        summary = command.__doc__
        name = command.__name__.rpartition(".")[2].replace("_", "-")
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    arguments = parser.parse_args(argv)
    try:
        arguments.run(arguments)
    except (InputError, OSError) as error:
        print(f"nnunet-topo: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
