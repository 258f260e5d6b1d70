"""The plain values that operations take and return. Times are seconds since the epoch.

A class's name and its fields' names are part of the wire protocol: see `service.codec`.
"""
