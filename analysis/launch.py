"""What the C program starts: runs the package beside this file, with no installation."""

import sys
from importlib.util import find_spec
from pathlib import Path

LIBRARIES = {"h5py": "h5py", "numpy": "NumPy", "matplotlib": "Matplotlib", "jinja2": "Jinja2"}
LIBRARIES.update(pandas="pandas", scipy="SciPy")


def refuse(problem: str) -> int:
    advice = "Name another Python in CLUSTERMARK_PYTHON, or install what this one needs"
    print(f"clustermark: {sys.executable} {problem}. {advice}", file=sys.stderr)
    return 2


def launch() -> int:
    if sys.hexversion < 0x03090000:
        return refuse("is older than Python 3.9")
    # Python leaves this folder out under PYTHONSAFEPATH.
    sys.path.insert(0, str(Path(__file__).resolve().parent))
    try:
        from clustermark._cli import main

        return main()
    except ImportError as error:
        missing = [name for module, name in LIBRARIES.items() if not find_spec(module)]
        if missing and error.name in LIBRARIES:
            return refuse("lacks " + ", ".join(missing))
        return refuse(f"cannot load a library: {' '.join(str(error).split())}")


if __name__ == "__main__":
    sys.exit(launch())
