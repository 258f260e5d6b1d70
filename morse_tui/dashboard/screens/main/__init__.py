"""The main screen: `layout` arranges and updates its panes; `acting` and `screen` add actions."""
