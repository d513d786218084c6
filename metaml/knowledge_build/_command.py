"""The `metaml knowledge build` command."""

import math
from argparse import Namespace
from pathlib import Path

from metaml.knowledge_build._build import build_knowledge_base
from metaml.knowledge_build._openml import OpenMLTable, fetch_suite_ids
from metaml.knowledge_build._output import load_base_to_keep, write_output
from metaml.knowledge_build._tables import TableSource, find_tables


def run(arguments: Namespace) -> None:
    cache_directory = arguments.cache.resolve()
    if not arguments.output.parent.is_dir():
        raise ValueError(f"The directory of --output {arguments.output} does not exist.")
    if not 0 < arguments.cell_seconds < math.inf:
        raise ValueError(f"--cell-seconds must be positive, got {arguments.cell_seconds:g}.")
    tables = _list_tables(arguments, cache_directory)
    load_base_to_keep(arguments.output, tables)  # fails before any work
    base = build_knowledge_base(
        tables,
        cache_directory,
        (arguments.shards or cache_directory / "shards").resolve(),
        arguments.cell_seconds,
        arguments.learners,
        arguments.n_jobs,
        arguments.cluster,
    )
    if not len(base):
        raise ValueError(
            "There is no usable table. Pass a directory of tables, --openml or --suite."
        )
    write_output(base, arguments.output)
    print(f"Wrote {len(base)} of {len(tables)} tables to {arguments.output}")


def _list_tables(arguments: Namespace, cache_directory: Path) -> list[TableSource]:
    files = []
    if arguments.directory:
        directory = arguments.directory.resolve()
        files = find_tables(
            directory, arguments.target, "knowledge", arguments.manifest, arguments.task
        )
    if any(arguments.output.resolve() == table.path.resolve() for table in files):
        raise ValueError(f"--output {arguments.output} is one of the tables. Name another file.")
    ids = [*arguments.openml, *(fetch_suite_ids(arguments.suite) if arguments.suite else ())]
    return [
        *files,
        *(OpenMLTable(data_id, cache_directory, arguments.task) for data_id in dict.fromkeys(ids)),
    ]
