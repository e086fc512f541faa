"""Running several methods on one data set, and ranking their maps."""
