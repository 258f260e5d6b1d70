"""The Python API, which `morse_core` exports, and the JSON shapes of its results."""
