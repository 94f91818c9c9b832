"""Mathematics as people write it, in plain text or LaTeX, becomes a tree. `logdensity` is the way in."""
