"""The settings of `ranker`, and the order of its fit."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from ratinglab.data.ratings import Ratings
from ratinglab.data.splits import Splitter
from ratinglab.memory import require_memory
from ratinglab.models.base import FitLog, RankingModel
from ratinglab.models.needs import need_timestamps
from ratinglab.models.ranking.ranker import learn
from ratinglab.models.ranking.ranker.examples import Examples, examples_of
from ratinglab.models.ranking.ranker.queries import MOST_QUERIES_PER_USER, inner_cuts
from ratinglab.models.ranking.ranker.signals import fit_retrieval
from ratinglab.scoring.ranking.blend import Blend
from ratinglab.scoring.ranking.encoding import Encoding
from ratinglab.scoring.ranking.popularity import DAY, Popularity
from ratinglab.scoring.ranking.reranker import Reranker
from ratinglab.scoring.ranking.retrieval import retrieval_bytes
from ratinglab.settings.keys import Between, key

_CANDIDATE_BYTES = 400  # its features, and the copies that learning makes of those kept
_SHORT = 0.05  # the share of the users whose histories count as short
_TREND = 0.1  # the share of the rows, the last in time, whose span is popularity's half-life


class Ranker(RankingModel):
    """score = softmax over the user's candidates of (w . features + trees(features))

    Signals score all items from the history: item weights (EASE), a graph, factors and similar
    users; with ratings, opinions; with timestamps, sessions, transitions, contexts and what was
    popular at the time; with attributes, content and demographics. A fixed sum of them picks the
    candidates, and orders the rest below 0.

    The features are the signals, and statistics of the item and the user. The signals are first
    fitted on an inner cut of train, where w and LightGBM's trees learn to find the hidden rows.
    Then they are fitted on all of train.
    """

    name = "ranker"
    imports = ("ratinglab.kernels", "lightgbm", "scipy.optimize")

    inner_split: Literal["auto", "random", "latest", "time", "users"] = key(
        "auto", "The cut that the blend learns from; auto is the run's split"
    )
    inner_given: int = key(20, "Rows revealed with inner_split=users; follows given", ge=1)
    candidates: int = key(100, "Items per user that the blend puts in order", ge=2, le=10_000)
    queries: int = key(32_000, "The most histories that the blend learns from", ge=0)
    trees: int = key(350, "The most trees; fewer are kept if more do not help", ge=0, le=10_000)
    leaves: int = key(32, "Leaves per tree", search=Between(4, 64, log=True), ge=2, le=64)
    learning_rate: float = key(
        0.15, "The size of each tree's step", search=Between(0.03, 0.3, log=True), gt=0, le=1
    )

    def for_split(self, splitter: Splitter) -> Self:
        if self.inner_split != "auto":
            return self
        if splitter.kind == "users" and "inner_given" not in self.changed():
            return self.with_values(inner_split="users", inner_given=splitter.given)
        return self.with_values(inner_split=splitter.kind)

    def check(self, ratings: Ratings) -> None:
        if self.inner_split in ("latest", "time"):
            need_timestamps(f"inner_split={self.inner_split}", ratings)
        queries = min(self.queries, MOST_QUERIES_PER_USER * len(ratings.users))
        needed = retrieval_bytes(ratings) + queries * self.candidates * _CANDIDATE_BYTES
        require_memory(needed, "ranker", "use ease or als, which need less")

    def fit(self, train: Ratings, log: FitLog) -> Blend:
        self.check(train)
        splitter = self._splitter(train)
        encoding = Encoding.fit(train, splitter.kind in ("latest", "time"), self.seed)
        if columns := encoding.users.columns + encoding.items.columns:
            log.chosen["attributes"] = ", ".join(columns)
        reranker = self._learn(self._examples(train, splitter, encoding), log)
        if splitter.kind == "random":  # on a newcomer's few rows, such a blend loses to the sum
            short = int(np.quantile(train.user_counts, _SHORT))
            reranker = replace(reranker, short_history=short)
        corpus = encoding.corpus(train, self.threads)
        retrieval = fit_retrieval(corpus, self.candidates)
        half_life = _trend_days(train) if encoding.sequential else 0.0
        popularity = Popularity.of(train, encoding.scale, half_life)
        return Blend(encoding, corpus.histories, retrieval, reranker, popularity)

    def _splitter(self, train: Ratings) -> Splitter:
        kind = self.inner_split
        if kind == "auto":
            kind = "random" if train.timestamp is None else "latest"
        return Splitter(kind, self.seed, self.inner_given)

    def _examples(self, train: Ratings, splitter: Splitter, encoding: Encoding) -> Examples | None:
        """None if the inner cut gives nothing to learn from."""
        if not self.queries:
            return None
        random, wanted = np.random.default_rng(self.seed), self.queries
        parts: list[Examples] = []
        for rest, all_queries in inner_cuts(train, splitter):
            retrieval = fit_retrieval(encoding.corpus(rest, self.threads), self.candidates)
            for queries in all_queries:
                users = random.permutation(np.flatnonzero(queries.relevant.counts))[:wanted]
                wanted -= len(users)
                histories = encoding.histories(queries.shown)
                parts += examples_of(
                    retrieval, histories, queries.relevant, users, self.seed, self.threads
                )
                if not wanted:
                    break
            if not wanted:
                break
        return Examples.joined(parts) if any(len(part.sizes) for part in parts) else None

    def _learn(self, examples: Examples | None, log: FitLog) -> Reranker:
        log.chosen["kept_trees"] = 0
        if examples is None:
            return learn.UNTRAINED
        linear = learn.fit_weights(examples)
        log.tables["blend_weights"] = pd.DataFrame(
            {
                "feature": examples.names[: examples.n_smooth],
                "weight": linear.weights,
                "standardised_weight": linear.weights * examples.centred().std(axis=0),
            }
        )
        settings = {
            "num_leaves": self.leaves,
            "learning_rate": self.learning_rate,
            "seed": self.seed % 2**31,
            "num_threads": self.threads,
        }
        reranker, losses = learn.add_trees(linear, examples, self.trees, settings)
        log.chosen["kept_trees"] = len(reranker.trees or ())
        if losses:
            log.tables["blend_loss"] = pd.DataFrame({"trees": range(len(losses)), "loss": losses})
        return reranker


def _trend_days(train: Ratings) -> float:
    times = need_timestamps("ranker", train)
    return float(times.max() - np.quantile(times, 1 - _TREND)) / DAY
