"""The refit: variational Bayes over all the rows that a decider holds."""
