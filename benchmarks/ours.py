"""Our side of a measurement in Python: `ours.py TASK ARGUMENT... KEYS_AS_JSON` prints JSON.

It uses the public API alone, so that it runs with earlier commits too.
"""

import json
import resource
import sys
import time

import psutil

import ratinglab


def fit(model, data, **keys):
    """One fit on `train`, then `validation`'s pairs. As for the peers, code is loaded first."""
    _load_code(model, keys)
    result = ratinglab.evaluate(model, data, **keys | {"trials": 0})
    pairs = result.predictions["validation"][["user", "item"]]
    start = time.perf_counter()
    result.model.predict(pairs)
    return {
        "predict_seconds": time.perf_counter() - start,
        "fit_seconds": result.metrics["fit_seconds"],
        "rmse": result.metrics["validation_rmse"],
    }


def evaluate(model, data, **keys):
    """What a model's command does, but for MLflow and the plots."""
    _load_code(model, keys)
    start = time.perf_counter()
    ratinglab.evaluate(model, data, **keys)
    return {"evaluate_seconds": time.perf_counter() - start}


def memory(model, data, **keys):
    """What a fit adds to the loaded ratings. The load's own peak must be the lower one."""
    _load_code(model, keys)
    ratings = ratinglab.load_ratings(data)
    before = psutil.Process().memory_info().rss
    ratinglab.fit(model, ratings, **keys)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return {"bytes_per_rating": (peak - before) / len(ratings)}


def lists(model, data, every, **keys):
    """The top 10 of one user in `every`, from a model that is fitted on all the ratings."""
    ratings = ratinglab.load_ratings(data)
    fitted = ratinglab.fit(model, ratings, **keys)
    users = ratings.to_frame()["user"].unique().tolist()[::every]
    start = time.perf_counter()
    fitted.recommend(None if every == 1 else users)
    seconds = time.perf_counter() - start
    return {"list_seconds": seconds, "users": len(users), "seconds_per_user": seconds / len(users)}


def _load_code(model, keys):
    brief = {"trials": 0} | ({"sweeps": 8} if model == "bayes_mf" else {})
    ratinglab.evaluate(model, "sample", **keys | brief)


if __name__ == "__main__":
    task, *arguments, keys = sys.argv[1:]
    print(json.dumps(globals()[task](*arguments, **json.loads(keys))))
