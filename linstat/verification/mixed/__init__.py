"""The checks of a mixed model. They build Z as an ordinary matrix, and share no algebra with the solver."""
