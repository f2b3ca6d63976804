"""What a run found, and how it reads."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from ratinglab.models.base import FitLog
from ratinglab.recommender.fitted import Fitted
from ratinglab.report.descriptions import describe_unknown

if TYPE_CHECKING:
    from ratinglab.training.search import Search


@dataclass(repr=False)
class Result:
    """What a run found."""

    metrics: dict[str, float] = field(default_factory=dict)
    chosen: dict[str, str] = field(default_factory=dict)  # the values that `auto` became
    predictions: dict[str, pd.DataFrame] = field(default_factory=dict)  # by hold-out
    lists: dict[str, pd.DataFrame] = field(default_factory=dict)  # by hold-out
    model: Fitted | None = None  # None after cross-validation
    log: FitLog = field(default_factory=FitLog)
    search: "Search | None" = None
    run_id: str | None = None  # these two are set where the run is tracked
    model_uri: str | None = None

    def __repr__(self) -> str:
        headline = "rmse" if self.predictions else r"ndcg_at_\d+"
        pattern = rf"(refit_)?(test|validation|cv)_{headline}(_std)?"
        scores = []
        for name, value in self.metrics.items():
            if re.fullmatch(pattern, name):
                unknown = describe_unknown(self.metrics, name.removesuffix("_rmse"))
                scores.append(f"{name} {value:.4f}" + (f" ({unknown})" if unknown else ""))
        return ", ".join(scores) or "no scores (ranking=false)"

    def describe_lists(self) -> list[str]:
        """A line on each hold-out's lists, and one of advice if popularity alone does better."""
        lines, beaten = [], []
        for part, table in self.lists.items():
            length = table["rank"].max()
            ndcg, popular_ndcg, recall, popular_recall, share = (
                self.metrics[f"{part}_{name}_at_{length}"]
                for name in ("ndcg", "popular_ndcg", "recall", "popular_recall", "catalogue_share")
            )
            lines.append(
                f"{part} lists: NDCG@{length} {ndcg:.4f} (most popular {popular_ndcg:.4f}), "
                f"recall@{length} {recall:.4f} ({popular_recall:.4f}), {share:.1%} of the catalogue"
            )
            beaten.append(ndcg < popular_ndcg)
        if self.predictions and beaten and beaten[0]:
            lines.append("these lists lose to the most popular items: for lists, use ranker")
        return lines
