"""`run_surprise.py TRAIN.parquet VALIDATION.parquet knn_user|knn_item` prints JSON."""

import json
import sys
import time

import pandas as pd
import surprise

train, validation = (
    pd.read_parquet(path, columns=["user", "item", "rating"]) for path in sys.argv[1:3]
)
reader = surprise.Reader(rating_scale=(train["rating"].min(), train["rating"].max()))
trainset = surprise.Dataset.load_from_df(train, reader).build_full_trainset()
testset = list(validation.itertuples(index=False, name=None))
options = {"name": "pearson_baseline", "user_based": sys.argv[3] == "knn_user"}
model = surprise.KNNBaseline(sim_options=options, verbose=False)

start = time.perf_counter()
model.fit(trainset)
fitted = time.perf_counter()
predictions = model.test(testset)
times = {"fit_seconds": fitted - start, "predict_seconds": time.perf_counter() - fitted}
print(json.dumps(times | {"rmse": float(surprise.accuracy.rmse(predictions, verbose=False))}))
