"""`bench trace`: counts what the CUDA target asks of a GPU, on the simulator."""
