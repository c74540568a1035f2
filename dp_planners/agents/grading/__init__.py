"""Checks a student's values, Q table or policy, and recognises the usual mistakes."""
