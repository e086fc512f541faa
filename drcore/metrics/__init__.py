"""How faithfully an embedding keeps the distances of its data.

`scoring` is the entry point, `options` defines what it takes, and `groups` lists the metrics and
says where a new one goes. Throughout the package, `d` is a pair's distance in the data, `e` is its
distance in the embedding, and ρ is Spearman's rank correlation of the two.
"""
