"""The variable that a study is about: its effect, crude and adjusted, and what each remedy does to it."""
