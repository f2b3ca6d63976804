"""Which signals some data gets."""

from ratinglab.scoring.ranking.features import ItemStatistics
from ratinglab.scoring.ranking.retrieval import Retrieval
from ratinglab.scoring.ranking.signals.base import Corpus, Signal
from ratinglab.scoring.ranking.signals.content import Content
from ratinglab.scoring.ranking.signals.contexts import Contexts
from ratinglab.scoring.ranking.signals.cooccurrence import Cooccurrence
from ratinglab.scoring.ranking.signals.demographics import Demographics
from ratinglab.scoring.ranking.signals.factors import Factors
from ratinglab.scoring.ranking.signals.graph import Graph
from ratinglab.scoring.ranking.signals.opinions import Opinions
from ratinglab.scoring.ranking.signals.periods import PeriodPopularity
from ratinglab.scoring.ranking.signals.regression import Regression
from ratinglab.scoring.ranking.signals.sessions import Sessions
from ratinglab.scoring.ranking.signals.similar_users import SimilarUsers
from ratinglab.scoring.ranking.signals.transitions import Transitions


def fit_retrieval(corpus: Corpus, n_candidates: int) -> Retrieval:
    """Fit every signal that this corpus allows."""
    kinds: list[type[Signal]] = [Regression, Graph, Cooccurrence, Factors, SimilarUsers]
    if not corpus.histories.scale.clicks:
        kinds.append(Opinions)
    if corpus.histories.timestamp is not None:
        kinds += [Sessions, Contexts, PeriodPopularity]
    if corpus.sequential:
        kinds.append(Transitions)
    if corpus.item_features is not None:
        kinds.append(Content)
    if corpus.user_features is not None:
        kinds.append(Demographics)
    signals = tuple(kind.fit(corpus) for kind in kinds)
    return Retrieval(signals, ItemStatistics.of(corpus.histories), n_candidates)
