"""Jack's car rental: Sutton and Barto's example 4.2 and exercise 4.7."""
