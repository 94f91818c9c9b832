"""The questions that only a penalised fit is asked."""
