"""`one_list.py RUN_ID` prints the median times of one list from that run's model, as JSON."""

import json
import sys
import time
from statistics import median

import ratinglab

USERS, OWN_ITEMS = 51, 20

model = ratinglab.load(sys.argv[1])
users, items = (ids.text.to_pylist() for ids in (model.scorer.users, model.scorer.items))
facts = model.item_filter.facts
narrowing = {"where": "genres=Comedy"} if facts.genres.any() else {"only": items[::40]}
requests = {
    "list_seconds": model.recommend,
    "filtered_seconds": lambda user: model.recommend(user, exclude=items[:5], **narrowing),
    "folded_seconds": lambda user: model.recommend(
        ratings=dict.fromkeys(items[:OWN_ITEMS], model.scale[1])
    ),
}


def seconds(request, user):
    start = time.perf_counter()
    request(user)
    return time.perf_counter() - start


asked = users[:: len(users) // USERS]
print(json.dumps({name: median(seconds(ask, u) for u in asked) for name, ask in requests.items()}))
