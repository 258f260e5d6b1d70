"""Everything that morse asks of git. It knows nothing of rooms or tasks: `work` joins the two.

`program` is the only module that starts git. These functions block, so call them in a thread.
"""
