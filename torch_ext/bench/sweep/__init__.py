"""`bench sweep`: looks for calls that are slower than CPU's."""
