import numpy as np

from drcore.preprocessing.imputation import impute_rows


def test_a_missing_value_becomes_its_conditional_mean():
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(8, 3))).Q.T.astype(np.float32, order="C")
    variances = np.array([9, 4, 2], np.float32)
    ridge = 0.5
    covariance = axes.T @ np.diag(variances - ridge) @ axes + ridge * np.eye(8)
    rows = rng.normal(size=(5, 8))
    missing = np.isin(np.arange(8), [1, 4, 6])
    slopes = np.linalg.solve(covariance[~missing][:, ~missing], covariance[~missing][:, missing])
    expected = rows.copy()
    expected[:, missing] = rows[:, ~missing] @ slopes

    rows[:, missing] = np.nan
    impute_rows(rows, axes, 1 / variances, ridge)

    np.testing.assert_allclose(rows, expected, atol=1e-5)
