"""A request's context as a few terms that are uncorrelated with the constant.

A number is one term. A category's levels are the leaves of a binary tree, and each branching is a
term that contrasts its two sides. So a row has about log2(levels) terms, and unlike one-hot
features they do not add up to the constant, which lets a learner fit each term on its own. A level
goes left or right by the bits of its code, so that a new level leaves the old branchings in place.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from kinlearn.features.standard import centre_and_unit, tamed
from kinlearn.features.vocabulary import Levels, Probe
from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel
from kinlearn.kernels.sums import sum_by

_FEWEST_ROWS = 3.0  # on the smaller side of a branching, for it to be worth a term


class Contrasts(NamedTuple):
    """Term 0 is the constant. A field holds terms of which a row has at most one, and field 0
    holds the constant. The names of these members are stored."""

    variable: Ints  # (terms,): its place in the `Vocabulary`; -1 for the constant
    branching: Ints  # (terms,): 2^depth + the lower bits of its levels; 0 for a number
    fields: (
        Ints  # (fields, 3): the variable, its start in `leaves`, and its levels or minus its term
    )
    leaves: Floats  # (places, 2): a level's term and value; a number's centre and unit

    @classmethod
    def choose(cls, codes: Floats, weights: Floats, level_counts: list[int], most: int) -> Self:
        """At most `most` terms for these rows of `Vocabulary` codes, the best supported first."""
        terms: list[_Term] = []
        for variable, count in enumerate(level_counts):
            values = codes[:, variable]
            present = ~np.isnan(values)
            if count:
                rows = sum_by(values[present].astype(np.int64), weights[present], count)
                terms += _branchings(variable, rows)
            elif (scale := centre_and_unit(values))[1] > 0:
                terms.append(_Term(weights[present].sum(), variable, 0, np.array(scale)))
        terms = sorted(terms, key=lambda term: -term.support)[: most - 1]
        terms.sort(key=lambda term: (term.variable, term.branching))

        fields, leaves = [[-1, 0, 0]], [np.zeros((1, 2))]
        depth = -1
        for place, (_, variable, branching, values) in enumerate(terms, start=1):
            if (variable, branching.bit_length()) != (fields[-1][0], depth):
                depth, count = branching.bit_length(), level_counts[variable]
                fields.append([variable, sum(map(len, leaves)), count or -place])
                leaves.append(np.zeros((count, 2)) if count else values[None])
            if branching:
                leaves[-1][values != 0, 0] = place
                leaves[-1][:, 1] += values
        return cls(
            np.array([-1] + [term.variable for term in terms]),
            np.array([0] + [term.branching for term in terms]),
            np.array(fields),
            np.concatenate(leaves),
        )

    def of(self, codes: Floats) -> tuple[Ints, Floats]:
        """Each row's term and value in each field, both (rows, fields). No term has value 0."""
        return terms_of(codes, self.fields, self.leaves)

    def probes(self, levels: list[Levels | None]) -> Iterator[Probe]:
        """How each number and each level moves the terms."""
        for variable in np.unique(self.variable[1:]):
            fields = self.fields[self.fields[:, 0] == variable]
            _, start, count = fields[0]
            if count < 0:
                change = np.eye(1, len(self.variable), -count)[0]
                yield Probe(variable, None, self.leaves[start, 1], change)
            for code, level in enumerate((levels[variable] or [])[:count]):
                terms, values = self.leaves[fields[:, 1] + code].T
                change = sum_by(terms.astype(np.int64), values, len(self.variable))
                if level is not None:
                    yield Probe(variable, level, np.nan, change)

    def places_in(self, other: "Contrasts") -> Ints:
        """Each term's place among those of `other`, or -1."""
        theirs, ours = (zip(each.variable, each.branching, strict=True) for each in (other, self))
        places = {term: place for place, term in enumerate(theirs)}
        return np.array([places.get(term, -1) for term in ours])


class _Term(NamedTuple):
    support: float
    variable: int
    branching: int
    values: Floats  # for each level, or a number's centre and unit


def _branchings(variable: int, rows: Floats) -> list[_Term]:
    """The contrasts among levels that have these many rows. Each is scaled so that coefficients
    of one variance give the levels independent effects of that variance."""
    terms = []
    for branching in range(1, len(rows)):
        step = 1 << (branching.bit_length() - 1)
        left, right = (slice(first, None, 2 * step) for first in (branching - step, branching))
        on_left, on_right = rows[left].sum(), rows[right].sum()
        if min(on_left, on_right) >= _FEWEST_ROWS:
            size = np.sqrt(1 / np.count_nonzero(rows[left]) + 1 / np.count_nonzero(rows[right]))
            values = np.zeros(len(rows))
            values[left], values[right] = on_right, -on_left
            values *= size / (on_left + on_right)
            terms.append(_Term(min(on_left, on_right), variable, branching, values))
    return terms


@kernel
def terms_of(codes: Floats, fields: Ints, leaves: Floats) -> tuple[Ints, Floats]:
    terms = np.zeros((len(codes), len(fields)), dtype=np.int64)
    values = np.zeros((len(codes), len(fields)))
    for row in range(len(codes)):
        values[row, 0] = 1.0
        for field in range(1, len(fields)):
            variable, first, levels = fields[field, 0], fields[field, 1], fields[field, 2]
            code = codes[row, variable]
            if levels < 0 and not np.isnan(code):
                terms[row, field] = -levels
                values[row, field] = tamed((code - leaves[first, 0]) / leaves[first, 1])
            elif 0 <= code < levels:
                terms[row, field] = leaves[first + int(code), 0]
                values[row, field] = leaves[first + int(code), 1]
    return terms, values
