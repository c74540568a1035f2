"""What can and cannot happen in a model, whatever its probabilities are."""
