"""What morse asks of the operating system: the time, processes and disks."""
