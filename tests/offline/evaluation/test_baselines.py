import numpy as np
import pytest

from kinlearn.offline.evaluation import baselines


def ridge_with_levels(tasks, features, rewards, ridge):
    """Least squares with a free dummy for each task, by stacking the penalty under the rows."""
    size = features.shape[1]
    design = np.hstack([features, np.eye(tasks.max() + 1)[tasks]])
    penalty = np.sqrt(ridge) * np.eye(size, design.shape[1])
    solution = np.linalg.lstsq(np.vstack([design, penalty]), np.r_[rewards, np.zeros(size)])[0]
    return solution[:size], solution[size:]


@pytest.mark.parametrize("pooled", [False, True])
def test_it_is_the_ridge_with_the_least_error_on_rows_left_out(pooled, monkeypatch):
    ridges = np.array([0.01, 0.3, 3, 30, 1000])
    monkeypatch.setattr(baselines, "RIDGES", ridges)
    random = np.random.default_rng(3)
    tasks = random.permutation(np.repeat([0, 1, 2], [3, 9, 14]))
    features = random.normal(size=(26, 4)) * [1, 10, 0.1, 1]
    rewards = features @ [1, 0.1, 10, 0] + 5 * tasks + random.normal(size=26)
    centred = features - np.array([features[tasks == task].mean(axis=0) for task in tasks])

    def predict(row, rows, ridge, scale):
        rows = rows & (pooled | (tasks == tasks[row]))
        slope, levels = ridge_with_levels(tasks[rows], features[rows] / scale, rewards[rows], ridge)
        return levels[tasks[row]] + features[row] / scale @ slope

    def error(setting):
        rows = np.arange(26)
        return sum((rewards[row] - predict(row, rows != row, *setting)) ** 2 for row in rows)

    scales = centred.std(), centred.std(axis=0)
    best = min(((ridge, scale) for ridge in ridges for scale in scales), key=error)
    model = baselines.tuned_ridge(tasks, features, rewards, 4, pooled=pooled)
    assert ridges[0] < best[0] < ridges[-1]
    expected = [predict(row, np.ones(26, bool), *best) for row in range(26)]
    np.testing.assert_allclose(model.predict(tasks, features[:, None])[:, 0], expected)
    assert model.slopes[3].any() == pooled


def test_features_that_never_vary_get_no_slope():
    tasks, features = np.array([0, 0, 0, 1]), np.full((4, 2), 0.1)
    model = baselines.tuned_ridge(tasks, features, np.array([1.0, 2, 3, 7]), 2, pooled=False)
    assert not model.slopes.any()
    assert model.levels.tolist() == [2, 7]
