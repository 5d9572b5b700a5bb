"""Which rows are used, and their weights, units, periods and places."""
