"""From out-of-fold predictions to per-row scores, and from scores to estimates and tests.

Arrays have the rows last: (splits, n) for the outcome, and (k, splits, n) for k treatment columns.
"""
