"""The log: `pager` fetches, `window` scrolls, `rows` and `renderer` draw, and `pane` joins them."""
