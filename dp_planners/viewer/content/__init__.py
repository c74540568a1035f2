"""What is shown, apart from how: the numbers, the steps of an episode, the user's choices."""
