"""The partially linear model, Y = θ'A + m(L) + ε, by each of its methods."""
