"""Files messages, hands them to their readers, and looks them up."""
