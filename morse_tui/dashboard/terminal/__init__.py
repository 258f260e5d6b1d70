"""The dashboard's use of the terminal itself: input, the clipboard, and lending it to an agent."""
