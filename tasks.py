"""Set up a virtual environment in .venv, and run one of the project's tasks in it.

python tasks.py example    fit a real table, and print the leaderboard and a held-out score
python tasks.py test       run the tests; further arguments go to pytest
python tasks.py lint       run ruff, mypy and import-linter
python tasks.py docs       run the tutorials, and build the site in site/
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT_DIRECTORY = ROOT / ".venv"
SCRIPTS_DIRECTORY = ENVIRONMENT_DIRECTORY / ("Scripts" if os.name == "nt" else "bin")
TASKS = {
    "example": [["python", "examples/first_fit.py"]],
    "test": [["pytest", "--numprocesses=auto", "--maxprocesses=4"]],
    "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
    "docs": [["python", "docs/run_tutorials.py"], ["sphinx-build", "-q", "-W", "docs", "site"]],
}


def run_command(program: str, *arguments: str) -> None:
    if exit_code := subprocess.call([SCRIPTS_DIRECTORY / program, *arguments], cwd=ROOT):
        sys.exit(exit_code)


def install_dependencies() -> None:
    """Install the locked dependencies, unless they are already installed."""
    content = b"".join(
        (ROOT / name).read_bytes() for name in ("requirements.lock", "pyproject.toml")
    )
    expected_digest = hashlib.sha256(content + bytes(ROOT)).hexdigest()
    stamp_path = ENVIRONMENT_DIRECTORY / "installed.txt"
    if stamp_path.exists() and stamp_path.read_text() == expected_digest:
        return
    print("Installing into .venv, which takes a minute or two the first time.", file=sys.stderr)
    venv.create(ENVIRONMENT_DIRECTORY, with_pip=True)
    install_command = ("python", "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile")
    run_command(*install_command, "--requirement", "requirements.lock", "--editable", ".")
    stamp_path.write_text(expected_digest)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("metaml needs Python 3.11 or later.")
    # Modules are compiled on first import, which is faster than compiling all that are installed.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    install_dependencies()
    for command in TASKS[sys.argv[1]]:
        run_command(*command, *sys.argv[2:])
