"""The log: `window` tracks position, `pager` fetches, `rows` lays out, `pane` draws."""
