"""Run the code of every tutorial, each in a temporary directory."""

import re
import shutil
import sys
import time
from argparse import ArgumentParser
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
from matplotlib import pyplot

TUTORIAL_DIRECTORY = Path(__file__).resolve().parent / "tutorials"
PLOT_STYLE = {"figure.figsize": (6, 3.5), "figure.dpi": 90, "figure.constrained_layout.use": True}


def run_tutorial(page: Path, keep_plots: bool) -> None:
    text = page.read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    with TemporaryDirectory() as directory, chdir(directory), matplotlib.rc_context(PLOT_STYLE):
        exec(compile(code, page.name, "exec"), {"__name__": "__main__"})
        pyplot.close("all")
        for plot_path in re.findall(r"\]\((\S+\.png)\)", text):
            if not Path(plot_path).exists():
                sys.exit(f"{page.name} links to {plot_path}, which its code does not write.")
            if keep_plots:
                shutil.copy(plot_path, TUTORIAL_DIRECTORY)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these pages")
    parser.add_argument("--keep-plots", action="store_true", help="overwrite the pages' images")
    arguments = parser.parse_args()
    matplotlib.use("agg")
    for path in sorted(TUTORIAL_DIRECTORY.glob("*.md")):
        if path.stem in (arguments.names or [path.stem]):
            start_time = time.monotonic()
            run_tutorial(path, arguments.keep_plots)
            print(f"== {path.name} ran in {time.monotonic() - start_time:.0f} s")
