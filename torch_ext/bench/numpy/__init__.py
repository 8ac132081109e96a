"""torch_ext.numpy beside NumPy and numexpr."""
