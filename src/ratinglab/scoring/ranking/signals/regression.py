"""EASE's item weights: what goes with an item, beyond what the rest of a history explains."""

from dataclasses import dataclass
from typing import Self

from ratinglab.arrays import Array
from ratinglab.data.stored import stored
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.item_matrix import ItemMatrix
from ratinglab.scoring.ranking.item_regression import Form, ItemRegression
from ratinglab.scoring.ranking.signals.base import Setting, Signal

# Dense data wants the first penalty and sparse data the second, so the blend gets both.
_SMOOTH = ItemRegression(200.0, 1.0, 0.5, 100)
_SHARP = ItemRegression(20.0, 0.2, 0.5, 100)
_DENSE_ITEMS = 4000  # beyond this, exact weights gain too little for their time and size
_DECAY = 0.9


@stored("regression_signal")
@dataclass(frozen=True, eq=False)
class Regression(Signal):
    """Smooth weights that predict preferences, and sharp ones that predict choices."""

    smooth: ItemMatrix
    sharp: ItemMatrix
    sequential: bool

    @classmethod
    def fit(cls, histories: Histories, setting: Setting) -> Self:
        form: Form = "dense" if histories.n_items <= _DENSE_ITEMS else "sparse"
        return cls(
            _SMOOTH.fit(histories, histories.preference, form, setting.threads),
            _SHARP.fit(histories, histories.chosen, "sparse", setting.threads),
            setting.sequential,
        )

    def scores(self, histories: Histories) -> dict[str, Array]:
        scores = {
            "ease": self.smooth.scores(histories, histories.preference),
            "ease_sharp": self.sharp.scores(histories, histories.chosen),
        }
        if self.sequential:
            scores["ease_recent"] = self.smooth.scores(histories, histories.recent(_DECAY))
        return scores
