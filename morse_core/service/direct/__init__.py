"""The interfaces, implemented on a store that this process opens itself."""
