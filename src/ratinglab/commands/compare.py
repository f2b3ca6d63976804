"""`compare`: rank finished runs, log the report and, if asked, register the winner."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ratinglab.errors import RatinglabError
from ratinglab.evaluation.comparison import Ranking, rank
from ratinglab.progress import say
from ratinglab.report import comparison as report
from ratinglab.settings.options import CompareKeys
from ratinglab.tracking.registry import register
from ratinglab.tracking.runs import Run, start_run
from ratinglab.tracking.store import open_store, runs_link
from ratinglab.tracking.stored import all_entries, named_entries


@dataclass(repr=False)
class Comparison:
    """A ranking per data set and split, and the run that holds their report."""

    rankings: list[Ranking]
    run_id: str
    report: str  # where report.html is
    champion: str | None = None  # the registered winner's URI

    @property
    def table(self) -> pd.DataFrame:
        """All rankings' rows. `rank` starts again at 1 for each `data`."""
        tables = [ranking.table.assign(data=ranking.data) for ranking in self.rankings]
        return pd.concat(tables, ignore_index=True)

    def __repr__(self) -> str:
        lines = [*(f"{report.as_text(ranking)}\n" for ranking in self.rankings)]
        lines += [f"report: {self.report}"]
        return "\n".join(lines + ([f"champion: {self.champion}"] if self.champion else []))


def compare(keys: CompareKeys) -> Comparison:
    """Compare the named runs, or all the experiment's."""
    client = open_store()
    named = named_entries(client, keys.runs.replace(",", " ").split()) if keys.runs else []
    with start_run(client) as tracked:
        tracked.describe("compare", "compare")
        tracked.log_params(keys.as_given())
        rankings = rank(named or all_entries(client, tracked.experiment_id))
        if not rankings:
            raise RatinglabError("this experiment has no finished model runs to compare")
        if keys.register_as and len(rankings) > 1:
            raise RatinglabError(
                f"register needs one winner, but these runs are on {len(rankings)} different data "
                "sets or splits: name those of one with runs"
            )
        comparison = log_report(tracked, rankings)
        if keys.register_as:
            winner = rankings[0].table["run_id"][0]
            comparison.champion = register(client, winner, keys.register_as)
    say("runs table: %s", runs_link(tracked.experiment_id))
    return comparison


def log_report(tracked: Run, rankings: list[Ranking], failures: Sequence[str] = ()) -> Comparison:
    """Log the HTML report, with its tables and figures."""
    with tracked.artifacts() as folder:
        report.write(rankings, folder, failures)
    return Comparison(rankings, tracked.id, f"{tracked.fetch().info.artifact_uri}/report.html")
