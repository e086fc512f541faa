"""Fit a basemap on benign tumours, then judge the others one by one. Start `drmap serve` first.

The data is scikit-learn's copy of the Wisconsin diagnostic set (Wolberg, Street and Mangasarian).
"""

import numpy as np
from sklearn.datasets import load_breast_cancer

from drmap import Client

cancer = load_breast_cancer(as_frame=True)
benign = cancer.target == 1
normal = cancer.data[benign].sample(280, random_state=0)
stream = cancer.data.drop(normal.index)

with Client() as client:
    basemap = client.fit_basemap(normal, name="benign tumours", false_alarm_rate=0.05)
    print(f"basemap {basemap.id}: {basemap.n_rows} rows, preprocess {basemap.preprocess}")
    results = [client.addplot(basemap.id, stream.loc[[row]])[0] for row in stream.index]

strangest = max(results, key=lambda result: result.score)
print(f"the strangest tumour scores {strangest.score:.1f}, where 1 is the alarm line:")
for part in strangest.contributions[:3]:
    print(f"  {part.column} is {part.value:.4g}, expected {part.expected:.4g}")

flagged = np.array([result.anomaly for result in results])
for kind, chosen in [("malignant", ~benign[stream.index]), ("benign", benign[stream.index])]:
    print(f"{kind}: {flagged[chosen].sum()} of {chosen.sum()} flagged")
