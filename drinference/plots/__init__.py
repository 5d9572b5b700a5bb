"""The plots of a fit. They need matplotlib, which is imported when one is drawn."""
