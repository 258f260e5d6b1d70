"""Asks the operating system about the time, processes and disks."""
