"""Support for the programs that run agents.

`harness` is the interface that each module in `adapters` implements. `launching`, `hooks` and
`init` are the three commands that call it. `roles` and `prompt` make an agent's instructions.
"""
