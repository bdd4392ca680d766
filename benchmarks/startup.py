"""Time whole processes, from a wheel and from a git URL, each installed in a new environment.

Linux only. The git URL holds what is committed, and the wheel what is in the working tree.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import print_header, print_row

CHECKOUT = Path(__file__).resolve().parents[1]
TELCO = CHECKOUT.parent / "shared" / "data" / "raw" / "Telco-Customer-Churn.csv"
SOURCES = ["wheel", "git"]
SCRIPT = """
from sklearn.datasets import load_breast_cancer
from {} import RandomForestClassifier

X, y = load_breast_cancer(return_X_y=True)
RandomForestClassifier().fit(X, y).predict(X)
"""


def install(source: str, folder: Path, wheel: Path | None) -> Path:
    """Make an environment with ginigrove, unless it exists, and return its folder of programs."""
    programs = folder / source / "bin"
    if (programs / "ginigrove").exists():
        print(f"\nUsing the environment {programs.parent} again, so no run is its first.")
        return programs
    subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
    pip, start = [programs / "python", "-m", "pip", "--quiet"], time.perf_counter()
    # An empty cache, so that the time of a build includes compiling.
    variables = os.environ | {"NUMBA_CACHE_DIR": str(programs.parent / "cache")}
    if source == "wheel" and not wheel:
        build = [*pip, "wheel", "--no-deps", "-w", folder, CHECKOUT]
        subprocess.run(build, env=variables, check=True)
        (wheel,) = folder.glob("*.whl")
        print(f"\nBuilt {wheel.name} in {time.perf_counter() - start:.0f} s.")
        start = time.perf_counter()
    package = wheel if source == "wheel" else f"git+{CHECKOUT.as_uri()}"
    subprocess.run([*pip, "install", package], env=variables, check=True)
    seconds = time.perf_counter() - start
    files = [file for file in (programs.parent / "lib").rglob("*") if file.is_file()]
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    print(
        f"\nInstalled from {source} in {seconds:.0f} s. The environment takes {megabytes:.0f} MB."
    )
    return programs


def measure(command: list[str | Path], scratch: str) -> tuple[float, float]:
    """A command's seconds and peak megabytes. The peak is at least this script's small one."""
    variables = {name: text for name, text in os.environ.items() if not name.startswith("PYTHON")}
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        child = subprocess.Popen(command, cwd=scratch, env=variables, stdout=output, stderr=output)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if child.returncode:
            output.seek(0)
            raise SystemExit(output.read())
    return seconds, usage.ru_maxrss * 1024 / 1e6


def time_processes(programs: Path, telco: Path, repeats: int) -> None:
    python, ginigrove = programs / "python", programs / "ginigrove"
    model, table = "ginigrove-demo/breast_cancer.grove", "ginigrove-demo/breast_cancer.csv"
    commands = {
        "`demo`": [ginigrove, "demo"],
        "Import, fit and predict": [python, "-c", SCRIPT.format("ginigrove")],
        "The same on scikit-learn": [python, "-c", SCRIPT.format("sklearn.ensemble")],
        "`predict`": [ginigrove, "predict", model, table, "-o", "scored.csv"],
        "`show`": [ginigrove, "show", model],
    }
    if telco.exists():
        commands["`train`, Telco"] = [ginigrove, "train", telco, "--target=Churn", "-o", "t.grove"]
    else:
        print(f"There is no {telco}, so `train` is left out.")
    runs = {name: [] for name in commands}
    with tempfile.TemporaryDirectory() as scratch:
        for _ in range(1 + repeats):  # in turns, so that a slow spell falls on all alike
            for name, command in commands.items():
                runs[name].append(measure(command, scratch))
    columns = ["Process", "First run, s", "Later runs, s", "Peak MB"]
    print_header(f"Whole processes; later runs are medians of {repeats}", columns)
    for name, (first, *later) in runs.items():
        seconds, megabytes = map(statistics.median, zip(*later, strict=True))
        print_row([name, f"{first[0]:.2f}", f"{seconds:.2f}", f"{megabytes:.0f}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("telco", nargs="?", type=Path, default=TELCO, help="IBM's churn table")
    parser.add_argument("--only", nargs="+", choices=SOURCES, default=SOURCES)
    parser.add_argument("--wheel", type=Path, help="install this wheel, and build none")
    parser.add_argument("--keep", type=Path, help="keep the environments here, to use again")
    parser.add_argument("--repeats", type=int, default=7)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for source in given.only:
            programs = install(source, Path(given.keep or folder).resolve(), given.wheel)
            time_processes(programs, given.telco.resolve(), given.repeats)


if __name__ == "__main__":
    main()
