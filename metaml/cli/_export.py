"""`metaml export`."""

from argparse import Namespace

from metaml.cli._columns import load_model
from metaml.cli._terminal import print_line
from metaml.data.io import check_output


def run(arguments: Namespace) -> None:
    check_output(arguments.output, [arguments.model])
    load_model(arguments).export_onnx(arguments.output)
    print_line(f"Wrote the ONNX model to {arguments.output}")
