"""Can a UMAP picture of scikit-learn's digits be trusted? Start `drmap serve` first."""

from sklearn.datasets import load_digits
from umap import UMAP

from drmap import Client

digits = load_digits()
embedding = UMAP(random_state=0, n_jobs=1, compatibility_layout=True).fit_transform(digits.data)

with Client() as client:
    report = client.score(digits.data, embedding)

print(f"{report.n_rows} digits; a rank correlation of 1 keeps every distance in order")
print(f"all pairs:  {report.metrics['shepard_full']:.2f}")
print(f"near pairs: {report.metrics['shepard_near']:.2f}")
