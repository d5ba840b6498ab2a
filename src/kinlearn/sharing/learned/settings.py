"""Every constant that shapes the default bandit's learning, and why it is there.

docs/maths/learned-prior.md explains the terms. None is for users to change: one set serves all
data. The values were chosen on `LinearBandits` and the calibration benchmark, with seeds below 100.
"""

# The model

# As a share of the rewards' variance. Exact rewards would otherwise have infinite precision.
LEAST_NOISE = 1e-4
# Tasks' noise variances differ by at least this relative variance, so that a task with many rows
# gets its own even where too few tasks are known to show that they differ.
LEAST_SCALE_VARIANCE = 0.01
# The odds that a task is an outsider. They let one that does not belong leave the rest early.
OUTSIDER_ODDS = 0.03
# The variance of the level of a task that learns alone, over the noise's: in effect, any level.
LONE_LEVEL_VARIANCE = 1e4
# A reward is wild if its square is this many times that of any other task's furthest reward.
WILD_GAP = 100.0
# At most this share of tasks can be wild. More would be a kind of task and not a mistake.
WILD_SHARE = 0.1
# A task that does this share of the fitting of the mean gets a prior that was fitted without it,
# or it would meet its own rows twice. Below this, intervals are too narrow by 5% or less.
OWN_SHARE = 0.12

# The search for shared directions

# Empty columns that are offered while tasks differ by more than the known directions explain.
SPARE_COLUMNS = 3
# They wait until the tasks' own signal, over all rows, is this many times what chance could mimic.
# Before that they would only fit noise, which costs most where tasks are nearly the same.
SEARCH_SIGNAL = 0.6
# The search stops while the stray is under this share of what is shared.
SEARCH_STRAY = 1 / 3
# A column is kept once it is this many times as strong as a direction must be to be detected.
KEEP_STRENGTH = 1.5
# A refit's cost grows with the square of the rank.
MAX_RANK = 32

# The effort of a refit

# The sampler sees this many tasks or, if it is more, this multiple of the root of their number.
SAMPLED_TASKS, SAMPLE_GROWTH = 500, 8
# The rounds that a refit averages, since one draw of the directions is mostly chance.
ROUNDS = 3
# The draws of each variance, and of the directions, in a round. They share its costly first step.
DRAWS = 4
# The rounds that a chain needs to arrive if it starts from nothing, as with a log.
CATCH_UP_ROUNDS = 12

# The schedule

# Once tasks have this many rows a feature and the rank holds still, refits are half as frequent.
SETTLED_ROWS = 1.5
# If the mean does at least this much of the fitting, beside what the tasks do on their own, a stale
# mean is the main error. Refits are then this many times as frequent.
EAGER_SHARE, EAGERNESS = 0.2, 4
# So many rows in a direction that the last fit had not seen make a refit due.
NEW_ROWS = 30
# A start is dead if at least so many batches paid only zeros, and that is less likely than this.
DEAD_BATCHES, DEAD_CHANCE = 3, 1e-4
