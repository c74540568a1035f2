"""Each reader turns one form of input into a validated `Table`."""
