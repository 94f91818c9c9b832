"""The world outside a fit: files, the process, threads, progress and the shell."""
