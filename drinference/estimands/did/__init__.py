"""Differences in differences that compare the treated only with the untreated."""
