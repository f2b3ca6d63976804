"""`compare`: rank finished runs, log the report and, if asked, register the winner."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ratinglab.commands.promote import promote
from ratinglab.errors import RatinglabError
from ratinglab.evaluation.comparison import Leaderboard, rank
from ratinglab.evaluation.metrics import find_metric
from ratinglab.progress import say
from ratinglab.report import comparison as report
from ratinglab.settings.keys import AUTO
from ratinglab.settings.options import CompareKeys
from ratinglab.tracking.registry import champion_uri
from ratinglab.tracking.runs import Run, start_run
from ratinglab.tracking.store import open_store, runs_link
from ratinglab.tracking.stored import all_entries, named_entries


@dataclass(repr=False)
class Comparison:
    """A leaderboard per data set and split, and the run that holds their report."""

    boards: list[Leaderboard]
    run_id: str
    report: str  # where report.html is
    champion: str | None = None  # the registered champion's URI
    promotion: str | None = None  # whether the winner became the champion, and why

    @property
    def table(self) -> pd.DataFrame:
        """All leaderboards' rows. `rank` starts again at 1 for each `data`."""
        tables = [board.table.assign(data=board.data) for board in self.boards]
        return pd.concat(tables, ignore_index=True)

    def __repr__(self) -> str:
        lines = [f"{report.format_leaderboard(board)}\n" for board in self.boards]
        lines.append(f"report: {self.report}")
        if self.champion:
            lines += [str(self.promotion), f"champion: {self.champion}"]
        return "\n".join(lines)


def compare(keys: CompareKeys) -> Comparison:
    """Compare the named runs, or all the experiment's."""
    metric = None if keys.metric == AUTO else keys.metric
    if metric is not None:
        find_metric(metric, 0)
    client = open_store()
    named = named_entries(client, keys.runs.replace(",", " ").split()) if keys.runs else []
    with start_run(client) as tracked:
        tracked.describe("compare", "compare")
        tracked.log_params(keys.as_given())
        boards = rank(named or all_entries(client, tracked.experiment_id), metric)
        if not boards:
            raise RatinglabError("this experiment has no finished model runs to compare")
        if keys.register_as and len(boards) > 1:
            raise RatinglabError(
                f"register needs one winner, but these runs are on {len(boards)} different data "
                "sets or splits: name those of one with runs"
            )
        comparison = log_report(tracked, boards)
        if keys.register_as:
            comparison.promotion = promote(client, boards[0], keys.register_as, keys)
            comparison.champion = champion_uri(keys.register_as)
            tracked.log(tags={"ratinglab.promotion": comparison.promotion})
    say("runs table: %s", runs_link(tracked.experiment_id))
    return comparison


def log_report(tracked: Run, boards: list[Leaderboard], failures: Sequence[str] = ()) -> Comparison:
    """Log the HTML report, with its tables and figures."""
    with tracked.artifacts() as folder:
        report.write(boards, folder, failures)
    return Comparison(boards, tracked.id, f"{tracked.fetch().info.artifact_uri}/report.html")
