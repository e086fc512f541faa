"""From a table to the matrix whose Euclidean distances a map keeps and a score measures.

The rows take four forms on the way:

    Table         the cells as they were given: numbers, text and empty cells
      | Schema.encode: keeps the columns whose role is number or category, one-hot encodes
      |     the categories, and notes each row that cannot be read
    Features      a matrix in the data's own units, with NaN for each missing number
      | imputation, and under `cosine` the scaling of each row to length 1
    imputed       the same matrix without NaN. A basemap's detector is trained on it
      | Geometry.transform: standardises and weights the features, under `table` only
    transformed   the matrix that the methods embed and the metrics measure

A step with nothing to do returns its input, so a plain float64 array is never copied.

A `Geometry` holds all that was fitted on the way, which is a `Schema` and perhaps a `Weighting`,
so that added points take the same steps. Start reading at `pipeline.PreprocessedData.fit`, which
runs the steps for `score`, `embed` and `Basemap.fit`.
"""
