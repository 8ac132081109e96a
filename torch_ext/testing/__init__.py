"""Compares a device with CPU."""
