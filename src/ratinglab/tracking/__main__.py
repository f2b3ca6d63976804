"""`python -m ratinglab.tracking ARGS` is `mlflow ARGS`, once the store has been opened our way.

The make targets use it: MLflow itself would upgrade an older store, and could leave half a new one.
"""

import runpy
import sys

from ratinglab.errors import RatinglabError
from ratinglab.tracking.store import open_store

try:
    open_store()
except (RatinglabError, OSError) as error:
    sys.exit(f"error: {error}")
except KeyboardInterrupt:
    sys.exit(130)
runpy.run_module("mlflow", run_name="__main__", alter_sys=True)
