"""Every constant that shapes the default bandit's learning, and why it is there.

docs/maths/learned-prior.md and exploration.md explain the terms. None is for users to change: one
set serves all data. The values were chosen on `LinearBandits`, two real tables and the calibration
benchmark, with seeds below 100. tests/sharing/learned/test_settings.py shows what each prevents.

Kernels copy the last two groups when they are compiled, so after an edit there, delete the
`__pycache__` folders.
"""

# The model

# As a share of the rewards' variance. Exact rewards would otherwise have infinite precision.
LEAST_NOISE = 1e-4
# Tasks' noise variances differ by at least this relative variance, so that a task with many rows
# gets its own even where too few tasks are known to show that they differ.
LEAST_SCALE_VARIANCE = 0.01
# A task's effects may grow with its scale (a slope of 1) or not (0). This prior allows either.
USUAL_SLOPE, SLOPE_PRECISION = 0.5, 4.0
# The odds that a task is an outsider. They let one that does not belong leave the rest early.
OUTSIDER_ODDS = 0.03
# The variance of the level of a task that learns alone, over the noise's: in effect, any level.
LONE_LEVEL_VARIANCE = 1e4
# A reward is wild if its square is this many times that of any other task's furthest reward.
WILD_GAP = 100.0
# At most this share of tasks can be wild. More would be a kind of task and not a mistake,
# unless each has a reward that stands out among its own, and the gap is at its widest.
WILD_SHARE = 0.1
# A reward stands out among its task's own if it makes up this share of their squares.
STANDING_OUT = 1 / 3
# A task that does this share of the fitting of the mean gets a prior that was fitted without it,
# or it would meet its own rows twice: its intervals would be too narrow and its estimates noisy.
OWN_SHARE = 0.05

# The search for shared directions

# Empty columns that are offered while tasks differ by more than the known directions explain.
SPARE_COLUMNS = 3
# They wait until the tasks' own signal, over all rows, is this many times what chance could mimic.
# Before that they would only fit noise, which costs most where tasks are nearly the same.
SEARCH_SIGNAL = 0.6
# A column is kept once it is this many times as strong as a direction must be to be detected.
KEEP_STRENGTH = 1.5
# A refit hands the chain up to this many directions that its residuals show, so the rank can jump.
FOUND_AT_ONCE = 3
# A refit's cost grows with the square of the rank.
MAX_RANK = 32

# The effort of a refit

# The sampler sees this many tasks or, if it is more, this multiple of the root of their number.
SAMPLED_TASKS, SAMPLE_GROWTH = 500, 8
# The rounds that a refit averages, since one draw of the directions is mostly chance.
ROUNDS = 3
# The draws of the directions in a round. They move slowest, and share its costly first step.
DRAWS = 4
# The rounds that a chain needs to arrive if it starts from nothing, as with a log.
CATCH_UP_ROUNDS = 12

# The schedule

# A refit is due when the data has grown by this share, so that all cost a few times the last.
REFIT_GROWTH = 0.3
# Once tasks have this many rows a feature and the rank holds still, refits are half as frequent.
# That saves a sixth of the time, for about 1% of regret.
SETTLED_ROWS = 1.5
# If the mean does at least this much of the fitting, beside what the tasks do on their own, a stale
# mean is the main error. Refits are then this many times as frequent.
EAGER_SHARE, EAGERNESS = 0.2, 4
# So many rows in a direction that the last fit had not seen make a refit due.
NEW_ROWS = 30
# A start is dead if at least so many batches paid only zeros, and that is less likely than this.
DEAD_BATCHES, DEAD_CHANCE = 3, 1e-4

# Leaving the usual prior. A task that plays one arm sees no evidence against a wrong one.

# The rows at which the odds of a wider prior have doubled, by the promise of exploring alone.
RESTLESS_ROWS = 100.0
# The rows that one counts as there, in a task that has only ever played one candidate.
RUT_ROWS = 10.0
# The log odds that the widest prior gains once the usual one has been rejected.
REJECTED_ODDS = 8.0

# The width of `UCB()`

ROUNDS_AHEAD = 100.0  # with no horizon, a task is taken to play this many more than it has
FRESH_SCALE = 0.5  # small, since fresh candidates vary so much that greedy play explores too
FRESH_ROUNDS_A_FEATURE = 1.5  # until a task has played this many, it is nearly greedy
RECURRING_SCALE = 0.6  # among arms that come back, greedy play locks onto the first good one
EARLY_BOOST = 1.2  # a task's first rounds among such arms decide which it will ever try
