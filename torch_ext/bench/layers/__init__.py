"""`bench layers`: the single layers that models spend their time in."""
