"""`compare --register`: the winner becomes the champion only if it beats the present one."""

from typing import Any

from ratinglab.errors import RatinglabError
from ratinglab.evaluation.champion import score_both
from ratinglab.evaluation.comparison import Entry, Leaderboard, rank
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
            old, new, rows = _score(client, board, champion, uri, keys)
            better = board.metric.loss(new) < board.metric.loss(old)
            reason = (
                f"on {rows}, {winner} has {board.metric.label} {new:.4f} "
                f"and version {champion.version} has {old:.4f}"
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
    client: Any, board: Leaderboard, version: Any, winner_uri: str, keys: CompareKeys
) -> tuple[float, float, str]:
    """The champion's and the winner's score on the same rows, and those rows in words."""
    champion = open_model(f"models:/{version.name}/{version.version}")
    (winner_run,) = stored.named_entries(client, [board.table["run_id"][0]])
    if keys.metric == AUTO:
        # Whoever calls a rating model needs good ratings, and not a better list.
        if not champion.ranks and board.metric.table == "lists":
            raise RatinglabError(
                "it predicts ratings, and these are ranked by lists: name a metric"
            )
        if champion.ranks and winner_run.has("predictions"):
            raise RatinglabError("it only ranks, and the winner predicts ratings: name a metric")
    champion_run = stored.entry_of(client, version.run_id)
    if (
        champion_run is not None
        and champion_run.split_digest == winner_run.split_digest
        and champion_run.has(board.metric.table)
    ):
        return _logged_scores(champion_run, winner_run, board)
    return score_both(champion, open_model(winner_uri), board.metric, board.list_length)


def _logged_scores(champion: Entry, winner: Entry, board: Leaderboard) -> tuple[float, float, str]:
    (pair,) = rank([champion, winner], board.metric.key)
    part = board.parts[0]
    scores = pair.table.set_index("run_id")[f"{part}_{pair.metric.name}"]
    return scores[champion.run_id], scores[winner.run_id], part
