"""Linear smoothers, cross-fitted from Gram matrices: "ols", "gam", "lasso" and the default's parts.

A matrix of basis functions has one function to a row, so that the data's rows come last.
"""
