"""Wrappers that change what a learner is shown or paid, and keep the problem."""
