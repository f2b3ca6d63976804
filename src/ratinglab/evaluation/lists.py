"""Top-10 quality over all unrated items, beside a list of the most popular ones."""

import numpy as np

from ratinglab.arrays import Array, chunks
from ratinglab.data.ratings import Ratings
from ratinglab.data.splits import Holdout
from ratinglab.evaluation.metrics import scorer_for
from ratinglab.recommender.scorer import Scorer
from ratinglab.recommender.top_n import by_popularity, items_by_user, top_n
from ratinglab.scoring.terms import Terms

N = 10
_GAINS = 1 / np.log2(np.arange(2, N + 2))


def ranking_metrics(scorer: Scorer, held: Holdout, train: Ratings) -> dict[str, float]:
    """Means over the users with a relevant item: one that they rate above the training mean."""
    liked = held.ratings.take(held.ratings.rating > train.mean).compact()
    if not len(liked):
        return {}
    shown = train if held.revealed is None else scorer.recode(held.revealed)
    scorer, rated, width = scorer_for(scorer, held), items_by_user(shown), len(train.items) + 1
    users = scorer.users.find(liked.users)
    raters = shown.users.find(liked.users)
    item = train.items.find(liked.items)[liked.item]
    relevant = (liked.user.astype(np.int64) * width + item)[item >= 0]

    metrics, candidates = {}, by_popularity(train.item_counts)
    # A constant prediction leaves the candidates in their order, the most popular first.
    for prefix, predictor in (("", scorer.predictor), ("popular_", Terms(0.0))):
        best: Array = np.concatenate(
            [
                top_n(predictor, users[part], rated.take(raters[part]), candidates, N)[0]
                for part in chunks(len(users), 4096)
            ]
        )
        hits = np.isin(np.arange(len(users))[:, None] * width + best, relevant)
        ideal = np.cumsum(_GAINS)[np.minimum(liked.user_counts, N) - 1]
        metrics[f"{prefix}ndcg_at_{N}"] = float(np.mean(hits @ _GAINS / ideal))
        metrics[f"{prefix}recall_at_{N}"] = float(np.mean(hits.sum(axis=1) / liked.user_counts))
    return metrics
