"""MLflow's way into a logged model. Each model holds a copy of this file."""

import atexit
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def _load_pyfunc(data_path: str) -> Any:
    # An installed ratinglab comes first, since it reads every older format. The model's own copy
    # of the code serves where there is none.
    installed = find_spec("ratinglab")
    if installed is None or installed.origin is None:  # a mere folder of that name has no origin
        # A folder of this process's own outlasts the download, and gives Numba room for its cache.
        folder = tempfile.mkdtemp(prefix="ratinglab-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        shutil.unpack_archive(Path(data_path, "ratinglab.zip"), folder)
        sys.path.append(folder)
    from ratinglab.predictors.served import Served

    return Served(Path(data_path))
