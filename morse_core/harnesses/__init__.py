"""The programs that run agents: one module for each, with the hooks, prompt and role files."""
