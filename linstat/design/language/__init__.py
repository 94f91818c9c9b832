"""The grammar of formulas: tokens, expressions, functions and the algebra of terms."""
