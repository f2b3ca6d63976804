"""`one_list.py RUN_ID` prints the median time of one user's list from that run's model, as JSON."""

import json
import sys
import time
from statistics import median

import ratinglab

USERS = 51

model, times = ratinglab.load(sys.argv[1]), []
users = model.scorer.users.text.to_pylist()
for user in users[:: len(users) // USERS]:
    start = time.perf_counter()
    model.recommend(user)
    times.append(time.perf_counter() - start)
print(json.dumps({"list_seconds": median(times)}))
