"""Watch the traffic of a small classifier that routes a shop's support messages.

The messages are made up. They are embedded by all-MiniLM-L6-v2 (Reimers and Gurevych, Apache 2.0),
which is downloaded on the first run. Needs `pip install transformers torch`.
"""

from itertools import product

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from transformers import pipeline

import drcore

OPENINGS = ["", "hello, ", "quick question: ", "sorry to bother you, but "]
THINGS = ["lamp", "kettle", "jacket", "desk", "backpack", "phone case", "rug", "headphones"]
FORMS = {
    "delivery": ["where is my {}?", "when will the {} arrive?", "my {} has not been shipped yet"],
    "refund": ["i want my money back for the {}", "how do i return the {}?", "refund my {} please"],
    "damage": ["the {} came broken", "there is a crack in my {}", "my {} was damaged in the box"],
    "stock": ["is the {} in stock?", "when is the {} available again?", "is the {} sold out?"],
}
LOGINS = ["i cannot log in", "my password does not work", "i am locked out of my account"]

embed = pipeline("feature-extraction", "sentence-transformers/all-MiniLM-L6-v2")


def with_vectors(texts):
    vectors = [np.mean(tokens[0], axis=0) for tokens in embed(texts)]
    return pd.DataFrame({"text": texts, "embedding": vectors})


routes = {
    opening + form.format(thing): route
    for route, forms in FORMS.items()
    for opening, form, thing in product(OPENINGS, forms, THINGS)
}
known = with_vectors(list(routes)).sample(frac=1, random_state=0)
normal, later = known[:300], known[300:]
classifier = LogisticRegression().fit(normal.embedding.tolist(), normal.text.map(routes))
basemap = drcore.Basemap.fit(normal)
print("Topics:", "; ".join(basemap.labels))

# The classifier routes anything. The basemap says when it should not be believed.
messages = with_vectors(["has my kettle been sent yet?", "do you have jobs in the warehouse?"])
answers = classifier.predict(messages.embedding.tolist())
for answer, result in zip(answers, basemap.addplot(messages), strict=True):
    nearest = result.neighbours[0].text
    print(f"{result.text!r} goes to {answer}. Score {result.score:.2f}; nearest is {nearest!r}")

logins = with_vectors([opening + text for opening, text in product(OPENINGS, LOGINS)])
print("A usual day:", basemap.drift(later).summary)
print("After an outage:", basemap.drift(pd.concat([later, logins])).summary)
