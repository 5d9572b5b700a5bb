"""Average effects of the arms of a treatment."""
