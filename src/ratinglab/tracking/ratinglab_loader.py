"""MLflow's way into a logged model. Each model holds a copy of this file."""

import sys
from pathlib import Path
from typing import Any


def _load_pyfunc(data_path: str) -> Any:
    # An installed ratinglab comes first, since it reads every older format. The model's own copy
    # of the code serves where there is none.
    if (own := str(Path(data_path, "ratinglab.zip"))) not in sys.path:
        sys.path.append(own)
    from ratinglab.predictors.served import Served

    return Served(Path(data_path))
