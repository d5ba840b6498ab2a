"""Every constant that shapes what a decider learns and plays.

Variances are in the model's units: logits for rewards of 0 and 1, and otherwise the standard
deviation of the rewards within a task. docs/maths/decider.md says what they were calibrated on.
"""

# Limits.
MAX_ATTRIBUTES = 1024  # columns that describe tasks, and again actions
MAX_CONTEXT = 64  # columns of context
MAX_CONTEXT_LEVELS = 1024  # later levels count as missing, so that a column of ids fills no memory
MAX_SLOTS = 100  # with an effect of their own; later slots share the last

# The size of the model.
MAX_RANK = 16
EVENTS_A_DIRECTION = 3.0  # where most rewards are equal, the others that each name needs for one
MAX_COMPONENTS = 192  # of an action, over all its terms of context; a refit costs their cube
COMPONENTS_A_TERM = 4  # that are kept free when the terms are chosen
OWN_TERMS = 12  # the best supported terms, in which a cell may depart from the shared model
TASK_AXES = 4  # principal axes of the tasks' attributes, to which each action has a response
ACTION_AXES = 12  # and of the actions' attributes, to which each task has one
ARRAY_FLOATS = 14_000_000  # the size of the largest arrays; with many names, the model shrinks
FEWEST_COMPONENTS = 6  # but not below this for a name

# Every variance is learned. These are where each starts, and the scale of its prior.
TYPICAL_EFFECT = 0.25  # of a task's level, and of an action's mean
TYPICAL_RESPONSE = 0.04  # to a direction
TYPICAL_TASTE = 0.015  # of a task's responses to all axes of the actions' attributes together
TYPICAL_FIT = 0.1  # and of an action's, to the tasks'
TYPICAL_OWN = 0.05  # of what is particular to one task and one action
CONTEXT_SHARE = 0.2  # the same for a term of context, as a share of the above
ATTRIBUTE_SHARE = 0.7  # how much of an effect all attributes together are expected to explain
MEAN_VARIANCE = 4.0  # the prior of a mean over actions, as a multiple of its typical variance
BASE_VARIANCE = 4.0  # the prior of the overall mean, about that of the rewards
SLOT_VARIANCE = 1.0
LARGEST_LOGIT_VARIANCE = 25.0  # past this, rates are 0 or 1 anyway

# How far single cases may depart from the common variance: the rows or slopes that it counts as.
NOISE_ROWS = 20.0  # for Gaussian rewards; more where most rewards are equal
ODD_DEVIATIONS = 2.0  # by which a name's effects must be too large, before it counts as odd
ODD_EFFECTS = 4.0
RELEVANCE_SLOPES = 2.0

# The steps of a refit.
LOGIT_STEP = 1.0  # a step of at most 1.79 cannot lower a logistic likelihood's Newton objective
VARIANCE_STEP = 1.5  # in the logarithm
DAMPING = 0.5  # a name's components are regressed at once, though its data ties them together
TELLING_REPEATS = 0.1  # rows after a first one, at which variances are learned at half speed
SWEEPS = 5  # for each search for a direction
FIRST_SWEEPS = 4  # before the first search, when there is no earlier fit
SETTLING_STEPS = 2  # for the drift and the own effects, when there is an earlier fit
SEARCH_ROUNDS = 12  # of the power iteration
FAINTEST_DIRECTION = 0.005  # the share of its part that must be known, for a direction to stay
CLEAR_DIRECTION = 0.05  # and for the same refit to search for another
PERIODS = 64  # into which the rows are cut, in order of time, to follow a common level
ROWS_A_PERIOD = 16.0
DRIFT_EVIDENCE = 3.0  # in log odds, before the level is taken to drift at all

# When to refit.
REFIT_GROWTH = 0.15  # of the rows
URGENT_GROWTH = 0.01  # after a surprise, or news of attributes; it bounds the cost of a row
SURPRISE = 4.0  # standard errors by which the recent rewards miss their predictions in sum
HALF_LIVES_A_REFIT = 0.2

# Which rows are kept.
ROW_BUDGET = 50_000  # past this, the older rows are merged across time and similar context
FEWEST_TO_MERGE = 500  # among fewer rows a wild one may go unnoticed, and merging would hide it
FORGOTTEN = 1e-6  # the weight at which a row is dropped
FEWEST_TO_JUDGE = 8  # rewards that differ from the median; fewer may lie close together by chance
WILD_RANGES = 5.0  # a reward is wild if it lies this many usual ranges outside the usual range
WILD_SHARE = 0.01  # of the rewards that differ from the median, at most this many can be wild
WILD_DOUBT = 100.0  # over their number, it adds to WILD_RANGES: a few rewards show little range
REAL_ODDS = 1000.0  # that far rewards follow the action, as slips do not, before they are believed

# Exploration, in standard deviations. Kernels read these when they are compiled.
ACTION_OPTIMISM = 0.5  # about an action, which every task gains from learning
NEGLECT = 2.0  # an action is neglected if a usual candidate has this many times its rows
MANY_ROUNDS = 30.0  # after which more are expected, so that going back to such an action can pay
NEGLECT_OPTIMISM = 1.4  # times the root of the logarithm of how far both have been passed
TASK_OPTIMISM = 1.25  # times `Bandit`'s width; too low an own variance would stop its own cure
ACTION_DRAW = 0.7  # the spread of play while rewards are outstanding
TASK_DRAW = 0.35
