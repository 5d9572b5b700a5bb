"""Ratios of means and of odds, through a log or logit link."""
