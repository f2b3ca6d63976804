"""Which signals some data gets."""

from ratinglab.scoring.ranking.features import ItemStatistics
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.retrieval import Retrieval
from ratinglab.scoring.ranking.signals.base import Setting, Signal
from ratinglab.scoring.ranking.signals.contexts import Contexts
from ratinglab.scoring.ranking.signals.factors import Factors
from ratinglab.scoring.ranking.signals.graph import Graph
from ratinglab.scoring.ranking.signals.opinions import Opinions
from ratinglab.scoring.ranking.signals.periods import PeriodPopularity
from ratinglab.scoring.ranking.signals.regression import Regression
from ratinglab.scoring.ranking.signals.sessions import Sessions
from ratinglab.scoring.ranking.signals.similar_users import SimilarUsers
from ratinglab.scoring.ranking.signals.transitions import Transitions

_PERIODS = {"popular_in_era": 16, "popular_then": 200}


def fit_retrieval(histories: Histories, setting: Setting, n_candidates: int) -> Retrieval:
    """Fit every signal that these histories allow."""
    signals: list[Signal] = [
        Regression.fit(histories, setting),
        Graph.fit(histories, setting),
        Factors.fit(histories, setting),
        SimilarUsers.fit(histories, setting),
    ]
    if not histories.scale.clicks:
        signals.append(Opinions.fit(histories, setting))
    if histories.timestamp is not None:
        signals += [Sessions.fit(histories, setting), Contexts.fit(histories, setting)]
        for name, periods in _PERIODS.items():
            signals.append(PeriodPopularity.of(histories, name, periods, setting.sequential))
    if setting.sequential:
        signals.append(Transitions.fit(histories, setting))
    return Retrieval(tuple(signals), ItemStatistics.of(histories), n_candidates)
