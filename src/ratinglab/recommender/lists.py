"""Making users' lists. `recommend` and the logged metrics both come through here."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ratinglab.arrays import Array, look_up, sum_by
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import NO_TIME, Ratings
from ratinglab.data.recoding import recoded
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.recommender.candidates import Candidates
from ratinglab.recommender.history import History, join_rows, latest_time
from ratinglab.recommender.scorer import Scorer
from ratinglab.recommender.top_n import top_n_in_tiers

_REASONS = 3  # items named for each recommendation
_NOISE = 1e-6  # a smaller contribution is rounding


@dataclass(frozen=True, eq=False)
class Lists:
    """A row for each user, and a column for each rank."""

    items: Array  # codes of the candidates' table; -1 where they have run out
    scores: Array
    personal: Array  # per user: false where the model knows nothing of them


@dataclass(frozen=True, eq=False)
class ListMaker:
    """Ranks candidates for users, and leaves out all that they have had."""

    scorer: Scorer
    trained: History
    held_out: History | None = None  # also serves the users whom the fit did not see
    excluded: tuple[History, ...] = ()  # only kept out of lists

    @property
    def now(self) -> int:
        """The time of the data's last row, which new rows without a timestamp take."""
        return latest_time(self.trained, self.held_out)

    def lists(
        self, users: Ids, n: int, candidates: Candidates, given: Ratings | None = None
    ) -> Lists:
        """The `n` best for each of `users`. Rows that are `given` join their users' histories."""
        shape = len(users), min(n, len(candidates.items))
        found = Lists(np.full(shape, -1, np.int32), np.zeros(shape), np.zeros(len(users), bool))
        seen = self.seen(users, candidates.items, given)
        for rows, scorer in self._scorers(users, given):
            predictor = candidates.extend(scorer.predictor)
            codes = scorer.users.find(users.take(rows))
            found.items[rows], found.scores[rows] = top_n_in_tiers(
                predictor, codes, seen.take(rows), candidates.tiers, shape[1]
            )
            found.personal[rows] = codes >= 0
        return found

    def reasons(
        self, user: Ids, items: Array, candidates: Candidates, given: Ratings | None
    ) -> list[Array]:
        """For each of one user's listed `items`: the items of theirs that raise its score most."""
        predictor = candidates.extend(self.scorer.predictor)
        if self._has_rows(user, given)[0] or self.scorer.users.find(user)[0] < 0:
            history = self._full_history(user, given)
        else:
            history = self._with_attributes(self.trained.ratings(user))
        contributions = None
        if len(history) and len(items):
            contributions = predictor.contributions(history, items)
        if contributions is None:
            return [np.zeros(0, np.int32)] * len(items)
        largest = np.argsort(-contributions, axis=1, kind="stable")[:, :_REASONS]
        return [
            history.item[rows[of_item[rows] > _NOISE]]
            for rows, of_item in zip(largest, contributions, strict=True)
        ]

    def seen(self, users: Ids, items: Ids, given: Ratings | None) -> SparseRows:
        """A row for each of `users`: the items that stay out of their list."""
        histories = (self.trained, self.held_out, *self.excluded)
        parts = [history.pairs(users, items) for history in histories if history is not None]
        if given is not None:
            parts += [recoded(rows, users, items) for rows in (given, given.unrated) if rows]
        if len(parts) == 1:  # a history's pairs go user by user
            return SparseRows.from_counts(sum_by(parts[0].user, len(users)), parts[0].item)
        user = np.concatenate([part.user for part in parts])
        return SparseRows.group(user, len(users), np.concatenate([part.item for part in parts]))

    def _scorers(self, users: Ids, given: Ratings | None) -> Iterator[tuple[Array, Scorer]]:
        """Groups of users, as positions in `users`, each with the scorer that serves it."""
        fitted = self.scorer.users.find(users) >= 0
        held = np.zeros(len(users), bool)
        if self.held_out is not None and self.scorer.predictor.can_fold_in:
            held = look_up(self.held_out.rows.counts, self.held_out.users.find(users)) > 0
        new_rows = self._has_rows(users, given)
        folded = new_rows | (held & ~fitted)
        if len(rows := np.flatnonzero(~folded)):
            yield rows, self.scorer.with_users(users.take(rows))
        # Histories with timestamps go apart from those without, so that no list depends on others.
        timed = fitted | held
        if given is not None and given.timestamp is not None:
            timed |= self._has_rows(users, given.take(given.timestamp != NO_TIME))
        for group in (folded & (fitted | held), folded & timed & ~fitted & ~held, folded & ~timed):
            if len(rows := np.flatnonzero(group)):
                yield rows, self.scorer.fold_in(self._full_history(users.take(rows), given))

    def _has_rows(self, users: Ids, given: Ratings | None) -> Array:
        if given is None:
            return np.zeros(len(users), bool)
        has_rows: Array = look_up(given.user_counts, given.users.find(users)) > 0
        return has_rows

    def _full_history(self, users: Ids, given: Ratings | None) -> Ratings:
        """All that is known of these users, on the items that the model knows."""
        parts = [
            history.ratings(users)
            for history in (self.trained, self.held_out)
            if history is not None and (history.users.find(users) >= 0).any()
        ]
        if given is not None:
            parts.append(given)
        if not parts:
            none = np.zeros(0, np.int32)
            return Ratings(none, none, rating=np.zeros(0), users=users, items=self.scorer.items)
        known, *later = (recoded(part, users, self.scorer.items) for part in parts)
        if known.timestamp is not None and (known.timestamp == NO_TIME).all():
            known = replace(known, timestamp=None)
        for part in later:
            known, _ = join_rows(known, part, self.now, add_weights=known.clicks)
        return self._with_attributes(known)

    def _with_attributes(self, ratings: Ratings) -> Ratings:
        return replace(ratings, user_attributes=self.scorer.user_attributes)
