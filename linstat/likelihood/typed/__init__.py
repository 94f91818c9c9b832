"""The likelihood of a log-density that the user typed: its derivatives, its starts and its integral."""
