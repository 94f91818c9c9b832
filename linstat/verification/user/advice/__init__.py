"""What to tell someone whose answer is wrong: the likely slip, and the right answer in a simple form."""
