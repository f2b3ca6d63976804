"""ratinglab's side of a measurement: `ours.py TASK ARGUMENT... KEYS_AS_JSON` prints JSON."""

import json
import sys
import time
from dataclasses import replace
from itertools import pairwise
from statistics import median

import pandas as pd

import ratinglab
from ratinglab.data.splits import Splitter, split
from ratinglab.evaluation.metrics import RMSE
from ratinglab.evaluation.predictions import predict_holdout
from ratinglab.models import model_class
from ratinglab.recommender.scorer import Scorer


def seconds(work, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def fit(name, data, split_kind="random", **keys):
    """One fit on `train`, scored on `validation`. As for the peers, loading code is not timed."""
    parts = split(ratinglab.load_ratings(data), Splitter(split_kind))
    model, held = model_class(name)(**keys), parts.holdouts["validation"]
    brief = model.with_values(sweeps=8) if name == "bayes_mf" else model
    few = parts.train.take(slice(5000)).compact()
    brief.fit(few, ratinglab.FitLog()).predict(few)

    steps, start = [], time.perf_counter()
    log = ratinglab.FitLog(lambda *_: steps.append(time.perf_counter()))
    scorer = Scorer.of(model.fit(replace(parts.train), log), parts.train, clip=True)
    fitted = time.perf_counter()
    scored, truth = predict_holdout(scorer, held), held.ratings.rating
    found = {"fit_seconds": fitted - start, "predict_seconds": time.perf_counter() - fitted}
    if len(steps) > 1:
        found["step_seconds"] = median(b - a for a, b in pairwise(steps))
    if "lower" in scored:
        found["coverage"] = float(((scored["lower"] <= truth) & (truth <= scored["upper"])).mean())
    return found | {"rmse": RMSE.score(scored)}


def reloaded(run_id, predictions):
    """A logged model at work."""
    import mlflow

    served = mlflow.pyfunc.load_model(mlflow.get_run(run_id).data.tags["ratinglab.model_uri"])
    model = served.get_raw_model()
    pairs = pd.read_parquet(predictions, columns=["user", "item"]).astype("int64")
    own = dict.fromkeys(pairs["item"].unique()[:20].tolist(), 4)
    return {
        "pairs": len(pairs),
        "pyfunc_seconds": seconds(lambda: served.predict(pairs), 5),
        "api_seconds": seconds(lambda: model.predict(pairs), 5),
        "user_seconds": seconds(lambda: model.recommend(int(pairs["user"][0])), 21),
        "newcomer_seconds": seconds(lambda: model.recommend(ratings=own), 21),
    }


def search(data, **keys):
    """The search alone, here or on a cluster."""
    metrics = ratinglab.evaluate("mf", data, **keys).metrics
    return {"search_seconds": metrics["search_seconds"], "rmse": metrics["validation_rmse"]}


if __name__ == "__main__":
    task, *arguments, keys = sys.argv[1:]
    print(json.dumps(globals()[task](*arguments, **json.loads(keys))))
