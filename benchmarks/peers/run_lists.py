"""`run_lists.py CLICKS.npz LIBRARY als|ease KEYS_AS_JSON` prints JSON.

All libraries, ours included, are timed and scored by this one script, each in its own environment.
A contender takes the training matrix and returns its fit, which returns a way to list for users.
"""

import json
import sys
import time
from dataclasses import replace
from functools import cache
from statistics import median

import numpy as np
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

LENGTH = 10
SCORED_USERS = 10_000  # a seeded sample, the same for all
LONG_SECONDS = 5  # work that takes longer is timed once, and other work three times
UNOBSERVED_WEIGHT = 1.6  # per root of the density; of those tried, the best for all libraries
EASE_PENALTY = 500


def timed(work):
    """The median seconds of `work`, and what it returns."""
    times = []
    while len(times) < 3 and max(times, default=0) < LONG_SECONDS:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return median(times), result


def equivalents(clicks, regularization):
    """Our weight of unobserved pairs, and our penalty at the typical number of rows."""
    cells = clicks.shape[0] * clicks.shape[1]
    typical_rows = clicks.nnz / cells**0.5
    return UNOBSERVED_WEIGHT * (clicks.nnz / cells) ** 0.5, regularization * typical_rows**0.5


def implicit_als(clicks, threads, factors, epochs, regularization, cg_steps):
    from implicit.als import AlternatingLeastSquares

    unobserved, penalty = equivalents(clicks, regularization)

    def fit():
        with threadpool_limits(1, "blas"):  # as implicit asks
            model = AlternatingLeastSquares(
                factors,
                penalty / unobserved,
                alpha=1 + 1 / unobserved,
                iterations=epochs,
                num_threads=threads,
                random_state=1,
            )
            model.cg_steps = cg_steps
            model.fit(clicks, show_progress=False)
        return lambda users: model.recommend(users, clicks[users], LENGTH)[0]

    return fit


def irspack_als(clicks, threads, factors, epochs, regularization, cg_steps):
    from irspack import IALSRecommender

    unobserved, penalty = equivalents(clicks, regularization)
    # Its penalty is reg times a user's or an item's total weight.
    totals = [unobserved * n + clicks.nnz / m for n, m in (clicks.shape, clicks.shape[::-1])]
    keys = {"alpha0": unobserved, "reg": penalty / np.prod(totals) ** 0.5, "max_cg_steps": cg_steps}

    def fit():
        model = IALSRecommender(clicks, factors, train_epochs=epochs, n_threads=threads, **keys)
        return _irspack_lists(model.learn())

    return fit


def irspack_ease(clicks, threads):
    from irspack import DenseSLIMRecommender

    return lambda: _irspack_lists(DenseSLIMRecommender(clicks, EASE_PENALTY).learn())


def _irspack_lists(model):
    def best(users):
        scores = -np.asarray(model.get_score_remove_seen(users))
        columns = np.argpartition(scores, LENGTH, axis=1)[:, :LENGTH]
        order = np.take_along_axis(scores, columns, axis=1).argsort(axis=1)
        return np.take_along_axis(columns, order, axis=1)

    return lambda users: np.vstack([best(part) for part in np.array_split(users, 20)])


def ratinglab_als(clicks, threads, factors, epochs, regularization):
    keys = {"factors": factors, "regularization": regularization, "epochs": epochs}
    return _ours("als", clicks, threads=threads, unobserved_weight=UNOBSERVED_WEIGHT, **keys)


def ratinglab_ease(clicks, threads):
    return _ours("ease", clicks, threads=threads, max_weights=clicks.shape[1] ** 2)  # exact


def _ours(name, clicks, **keys):
    import ratinglab
    from ratinglab.data.ids import Ids
    from ratinglab.models import model_class
    from ratinglab.recommender.scorer import Scorer

    user, item = (codes.astype(np.int32) for codes in clicks.nonzero())
    users, items = (Ids.encode(np.arange(count))[0] for count in clicks.shape)
    train = ratinglab.Ratings(user, item, rating=clicks.data, users=users, items=items, clicks=True)

    def fit():
        predictor = model_class(name)(**keys).fit(replace(train), ratinglab.FitLog())
        fitted = cache(
            lambda: ratinglab.Fitted.of(name, {}, Scorer.of(predictor, train, False), train)
        )
        return lambda users: fitted().recommend(
            None if len(users) == len(train.users) else users, LENGTH
        )

    return fit


def ndcg(lists, held):
    """Mean NDCG of a row of items for each row of `held`."""
    if not isinstance(lists, np.ndarray):
        lists = lists["item"].astype(int).to_numpy().reshape(-1, LENGTH)
    gains = 1 / np.log2(np.arange(2, LENGTH + 2))
    hits = held[np.arange(len(lists))[:, None], lists].toarray()
    ideal = np.cumsum(gains)[held.getnnz(axis=1).clip(max=LENGTH) - 1]
    return float(np.mean(hits @ gains / ideal))


def main(path, library, model, list_everyone=False, **keys):
    with np.load(path) as file:
        train, held = (
            csr_matrix((np.ones(len(user), np.float32), (user, item)), file["shape"])
            for user, item in (file["train"], file["held"])
        )
    contender = globals()[f"{library}_{model}"]
    few = train[:300, np.flatnonzero(train[:300].getnnz(axis=0))[:300]]
    contender(few, **keys)()  # loading code is not timed
    found = {}
    found["fit_seconds"], lists_for = timed(contender(train, **keys))
    users = np.flatnonzero(held.getnnz(axis=1))
    users = np.sort(np.random.default_rng(0).permutation(users)[:SCORED_USERS])
    found["ndcg"] = ndcg(lists_for(users), held[users])
    if list_everyone:
        everyone, times = np.arange(train.shape[0]), []
        # A peer gets the better of BLAS on one thread and on all.
        for limit in [None] if library == "ratinglab" else [None, 1]:
            with threadpool_limits(limit, "blas"):
                times.append(timed(lambda: lists_for(everyone))[0])
        found["list_seconds"] = min(times)
    print("\n" + json.dumps(found))  # irspack's progress bar does not end its line


if __name__ == "__main__":
    main(*sys.argv[1:4], **json.loads(sys.argv[4]))
