"""A saved model behind MLflow's pyfunc interface. Logged models import this name: keep it."""

from pathlib import Path
from typing import Any

import pandas as pd

from ratinglab.recommender.fitted import load
from ratinglab.recommender.inputs import column


class Served:
    """Predictions for pairs or, with the parameter `top_n`, a list for each user."""

    def __init__(self, folder: Path) -> None:
        self.model = load(folder)

    def predict(self, rows: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """What `Fitted.predict` or `Fitted.recommend` returns."""
        rows = pd.DataFrame(rows)  # the server passes its `inputs` and `instances` forms as a dict
        if top_n := (params or {}).get("top_n"):
            return self.model.recommend(column(rows, "user"), top_n)
        return self.model.predict(rows)

    def get_raw_model(self) -> Any:
        """The `Fitted` model."""
        return self.model
