"""The gallery and the textbook path. The code that their pages show uses the public interface alone."""
