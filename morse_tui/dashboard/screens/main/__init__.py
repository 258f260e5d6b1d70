"""The main screen: `layout` arranges and updates its panes, and `screen` adds its actions."""
