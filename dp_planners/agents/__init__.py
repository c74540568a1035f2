"""Agents in environments."""
