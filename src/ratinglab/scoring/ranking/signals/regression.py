"""EASE's item weights: what goes with an item, beyond what the rest of a history explains."""

from dataclasses import dataclass, replace
from typing import Self

from ratinglab.arrays import Array
from ratinglab.data.stored import stored
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.item_regression import EaseWeights, ItemRegression, choose_form
from ratinglab.scoring.ranking.signals.base import Corpus, Signal, expected_histories, relative

# Dense data wants the first penalty and sparse data the second, so the blend gets both.
_SMOOTH = ItemRegression(200.0, 1.0, 0.5, 100)
_SHARP = ItemRegression(20.0, 0.2, 0.5, 100)
_MAX_WEIGHTS = 16_000_000  # beyond this, exact weights gain too little for their time and size
_DECAY = 0.9


@stored("regression_signal")
@dataclass(frozen=True, eq=False)
class Regression(Signal):
    """Smooth weights that predict preferences, and sharp ones that predict choices."""

    smooth: EaseWeights
    sharp: EaseWeights
    sequential: bool

    @classmethod
    def fit(cls, corpus: Corpus) -> Self:
        histories = corpus.histories
        form = choose_form(len(histories), histories.n_items, _MAX_WEIGHTS)
        return cls(
            _SMOOTH.fit(histories, histories.preference, form, corpus.threads),
            _SHARP.fit(histories, histories.chosen, "sparse", corpus.threads),
            corpus.sequential,
        )

    def update(self, corpus: Corpus) -> Self:
        histories = corpus.histories
        smooth = self.smooth.update(histories, histories.preference)
        return replace(self, smooth=smooth, sharp=self.sharp.update(histories, histories.chosen))

    def scores(self, histories: Histories) -> dict[str, Array]:
        scores = {
            "ease": self.smooth.scores(histories, histories.preference),
            "ease_sharp": self.sharp.scores(histories, histories.chosen),
        }
        if self.sequential:
            scores["ease_recent"] = self.smooth.scores(histories, histories.recent(_DECAY))
        return scores

    def candidate_features(self, histories: Histories, candidates: Array) -> dict[str, Array]:
        expected = expected_histories(histories, candidates)
        further = self.sharp.scores(expected, expected.preference)
        return {"ease_further": relative(further, candidates)}
