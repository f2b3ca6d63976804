"""`compare --register`: the winner becomes the champion only if it beats the present one."""

from typing import Any

from ratinglab.errors import RatinglabError
from ratinglab.evaluation.champion import NotComparableError, score_both
from ratinglab.evaluation.comparison import Leaderboard, rank
from ratinglab.settings.keys import AUTO
from ratinglab.settings.options import CompareKeys
from ratinglab.tracking import open_model, registry, stored
from ratinglab.tracking.models import model_of
from ratinglab.tracking.runs import get_run


def promote(client: Any, board: Leaderboard, name: str, keys: CompareKeys) -> str:
    """Move the alias, or keep it. Returns what was done and why, in a sentence."""
    run_id, winner = board.table.loc[0, ["run_id", "name"]]
    uri = model_of(get_run(client, run_id))
    champion = registry.find_champion(client, name)
    if champion is None:
        better, reason = True, "there was none"
    elif champion.run_id == run_id:
        return f"{winner} is the champion already, as version {champion.version}"
    else:
        try:
            scores, rows = _score(client, board, champion, uri, keys)
            better = board.metric.loss(scores[1]) < board.metric.loss(scores[0])
            reason = (
                f"on {rows}, {winner} has {board.metric.label} {scores[1]:.4f} "
                f"and version {champion.version} has {scores[0]:.4f}"
            )
        except RatinglabError as error:
            better = False
            reason = f"version {champion.version} cannot be compared with {winner}: {error}"
    if not better and not keys.force:
        return f"the champion is kept: {reason}; force=true overrides"
    version = registry.make_champion(client, name, run_id, uri)
    forced = "" if better else ", by force"
    return f"{winner} is the new champion{forced}, as version {version}: {reason}"


def _score(
    client: Any, board: Leaderboard, champion: Any, uri: str, keys: CompareKeys
) -> tuple[list[float], str]:
    """The champion's and the winner's score on the same rows, and those rows in words."""
    metric, part = board.metric, board.parts[0]
    (winner,) = stored.named_entries(client, [board.table["run_id"][0]])
    holder = stored.entry_of(client, champion.run_id)
    models = None
    if holder is None or holder.split_digest != winner.split_digest or not holder.has(metric.table):
        models = open_model(f"models:/{champion.name}/{champion.version}"), open_model(uri)
    holder_rates = not models[0].ranks if models else holder and holder.has("predictions")
    if keys.metric == AUTO and holder_rates != winner.has("predictions"):
        raise NotComparableError("one predicts ratings and the other only ranks: name a metric")
    if models is not None:
        return score_both(*models, metric, board.list_length)
    assert holder is not None
    (pair,) = rank([holder, winner], metric.name.partition("_at_")[0])
    scores = pair.table.set_index("run_id")[f"{part}_{pair.metric.name}"]
    return scores[[holder.run_id, winner.run_id]].tolist(), part
