"""The log: `window` is the arithmetic, `pager` fetches, `rows` lays out, `pane` draws."""
