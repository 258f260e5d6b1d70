"""Everything that a person sees of morse: the commands, the dashboard and the demo."""
