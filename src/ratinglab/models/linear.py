"""Linear regressions of the rating on genres, and on era and decade."""

from typing import Literal

import numpy as np
import pandas as pd

from ratinglab.arrays import Array
from ratinglab.data.ratings import Ratings
from ratinglab.errors import RatinglabError
from ratinglab.memory import require_memory
from ratinglab.models.base import FitLog, Model
from ratinglab.models.needs import need_facts, need_timestamps
from ratinglab.models.regression import INTERCEPT, Cells, regress
from ratinglab.scoring.side_information import FactWeights
from ratinglab.scoring.terms import Periods, Terms
from ratinglab.settings.keys import key, unknown

_COMMONEST = "commonest"
_NO_GENRE = "first_genre=(no genres listed)"  # as MovieLens spells it
_LATE, _YEAR_2000 = "rated=from2000", 946_684_800
_MAX_TERMS = 2000  # the design is dense, and solving it is cubic in this


class _Linear(Model):
    imports = ("ratinglab.models.grouped_ols",)

    reference: str = key(
        _COMMONEST,
        "The first genre or the decade that the others are compared with (R takes the first in "
        "sorted order). It changes the coefficients, and no prediction",
    )

    def _reference(self, counts: pd.Series, log: FitLog) -> str:
        """The reference among levels named `kind=level`, given each one's ratings."""
        levels = {name.partition("=")[2]: name for name in counts.index}
        level = self.reference
        if level == _COMMONEST:
            level = counts.idxmax().partition("=")[2]
        if level not in levels:
            raise RatinglabError(unknown("reference", level, list(levels)))
        log.chosen["reference_level"] = level
        return str(levels[level])

    def _refuse_large(self, train: Ratings, cells: int, terms: int) -> None:
        if terms > _MAX_TERMS:
            raise RatinglabError(f"{self.name} takes up to {_MAX_TERMS:,} levels, not {terms:,}")
        needed = 8 * terms * (16 * cells + 2 * len(train.users)) + 5 * len(train)
        require_memory(needed, f"{self.name} with {terms:,} levels", "use fewer levels")


class LinearGenres(_Linear):
    """Linear regression on genres, by ordinary least squares.

    first:  prediction = a + b_g, for the movie's first listed genre g; b is 0 at the reference
    all:    prediction = a + sum(b_g), over the movie's genres

    A genre without training ratings has no effect: with `first`, the prediction is the mean.
    """

    name = "linear_genres"

    genres: Literal["first", "all"] = key("first", "Use each movie's first genre, or all of them")

    def check(self, ratings: Ratings) -> None:
        need_facts(self.name, ratings, "genres", ratings.facts.genres)
        if self.genres == "all" and self.reference != _COMMONEST:
            raise RatinglabError("genres=all has no reference level: leave out reference")

    def fit(self, train: Ratings, log: FitLog) -> Terms:
        self.check(train)
        names = train.facts.fact_names("first_genre" if self.genres == "first" else "genre")
        of_item, genre_lists = pd.factorize(train.facts.genres)
        self._refuse_large(train, len(genre_lists), len(names))
        # A cell is a distinct list of genres, and any item that has it gives its design row.
        examples = np.unique(of_item, return_index=True)[1]
        design = pd.DataFrame(train.facts.indicators(names)[examples].toarray(), columns=names)
        cells = Cells.of(train, of_item.astype(np.int32)[train.item], len(genre_lists))
        if self.genres == "all":
            weights = regress(cells, design, log)
            mean = weights.pop(INTERCEPT)
        else:
            if (blank := ~design.any(axis=1)).any():
                design[_NO_GENRE] = design.get(_NO_GENRE, 0.0) + blank
            reference = self._reference(cells.sizes @ design, log)
            weights = _centred(regress(cells, design, log, reference), design, cells)
            mean = cells.mean
        return _as_terms(mean, (design @ weights).to_numpy()[of_item], weights)


class LinearEra(_Linear):
    """Linear regression on when a movie was rated and released, by ordinary least squares.

    prediction = a + b * [rated in 2000 or later] + c_d, for the movie's release decade d

    Movies without a year are left out of the fit. An unknown time, year or decade has no effect:
    its term takes the mean over the training ratings.
    """

    name = "linear_era"

    def check(self, ratings: Ratings) -> None:
        need_timestamps(self.name, ratings)
        need_facts(self.name, ratings, "release years", ratings.facts.year)

    def fit(self, train: Ratings, log: FitLog) -> Terms:
        self.check(train)
        year = train.facts.year
        decades = np.unique(year[year != 0] // 10 * 10)
        count = 2 * len(decades)  # of cells: each decade, rated before 2000 and since
        self._refuse_large(train, count, len(decades))
        of_item = np.where(year != 0, np.searchsorted(decades, year // 10 * 10), len(decades))
        cell = (2 * of_item).astype(np.int16)[train.item]
        cell += need_timestamps(self.name, train) >= _YEAR_2000
        cells = Cells.of(train, cell.clip(max=count, out=cell), count)
        names = [f"decade={decade}" for decade in decades]
        design = pd.DataFrame(np.eye(len(decades)).repeat(2, axis=0), columns=names)
        late = pd.DataFrame({_LATE: np.arange(count) % 2})
        reference = self._reference(cells.sizes @ design, log)
        found = regress(cells, late.join(design), log, reference)
        weights = _centred(found, design, cells)
        eras = found[_LATE] * (np.arange(2) - np.average(late[_LATE], weights=cells.sizes))
        periods = Periods(np.array([_YEAR_2000]), eras)
        return _as_terms(cells.mean, np.append(weights, 0)[of_item], weights, periods)


def _centred(coefficients: pd.Series, levels: pd.DataFrame, cells: Cells) -> pd.Series:
    """Each level's distance from the mean, so that an unseen one is not the reference."""
    weights = coefficients[levels.columns]
    return weights - np.average(levels @ weights, weights=cells.sizes)


def _as_terms(mean: float, item_effect: Array, weights: pd.Series, *periods: Periods) -> Terms:
    new_items = FactWeights(tuple(weights.index), weights.to_numpy(copy=True)[:, None])
    return Terms(float(mean), item_effect=item_effect, time_terms=periods, new_items=new_items)
