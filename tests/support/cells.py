import anndata
import pandas as pd
from scipy.sparse import csr_matrix


def cells(rows, labels, ids=None):
    """An AnnData as scanpy leaves it. Its UMAP is the first two columns, and its PCA four."""
    ids = ids or [f"Cell-{n}" for n in range(len(rows))]
    obs = pd.DataFrame({"type": pd.Categorical([f"type {label}" for label in labels])}, ids)
    obsm = {"X_umap": rows[:, :2].copy(), "X_pca": rows[:, :4].copy()}
    return anndata.AnnData(csr_matrix(rows), obs, obsm=obsm)
