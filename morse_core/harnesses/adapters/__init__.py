"""One module for each harness."""
