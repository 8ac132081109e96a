"""Operators, chains and workloads, and what they cost besides time."""
