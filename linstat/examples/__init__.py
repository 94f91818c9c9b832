"""The gallery and the textbook path, on the public interface alone."""
