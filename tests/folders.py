"""Where the source and the build are, and how to start ranks. `make` names the last two."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
DEFAULT_BUILD = SOURCE if (SOURCE / "config.status").exists() else SOURCE / "build"
BUILD = Path(os.environ.get("CLUSTERMARK_BUILD_DIR", DEFAULT_BUILD)).resolve()
MPIEXEC = os.environ.get("CLUSTERMARK_MPIEXEC", "mpirun")
